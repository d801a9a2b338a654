// Counts how often each value occurs, with atomics on global memory.

__global__ void histogram_global(const int* data, // n values, each in [0, bins)
                                 int* hist,       // bins counters, zeroed before the launch
                                 unsigned n, unsigned bins)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&hist[data[i]], 1);
}
