// Counts how often each value occurs, first per block in shared memory.
// The course defines MAX_BINS.

__global__ void histogram_local(const int* data, // n values, each in [0, bins)
                                int* hist,       // bins counters, zeroed before the launch
                                unsigned n, unsigned bins)
{
    // Your code goes here.
}
