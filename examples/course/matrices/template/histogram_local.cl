// Counts how often each value occurs, first per work group in local memory.
// The course defines MAX_BINS.

__kernel void histogram_local(__global const int* data, // n values, each in [0, bins)
                              __global int* hist,       // bins counters, zeroed before the launch
                              uint n, uint bins)
{
    // Your code goes here.
}
