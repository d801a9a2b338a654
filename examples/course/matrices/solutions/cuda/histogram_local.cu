// Counts how often each value occurs, first per block in shared memory.

// gpugrade: global = (n / 16); local = (256); shared = 4 * bins
__global__ void histogram_local(const int* data, // n values, each in [0, bins)
                                int* hist,       // bins counters, zeroed before the launch
                                unsigned n, unsigned bins)
{
    extern __shared__ int counts[];
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x)
        counts[bin] = 0;
    __syncthreads();

    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[data[i]], 1);
    __syncthreads();

    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x)
        if (counts[bin] != 0)
            atomicAdd(&hist[bin], counts[bin]);
}
