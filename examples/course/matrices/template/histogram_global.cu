// Counts how often each value occurs, with atomics on global memory.

__global__ void histogram_global(const int* data, // n values, each in [0, bins)
                                 int* hist,       // bins counters, zeroed before the launch
                                 unsigned n, unsigned bins)
{
    // Your code goes here.
}
