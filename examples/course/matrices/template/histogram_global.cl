// Counts how often each value occurs, with atomics on global memory.

__kernel void histogram_global(__global const int* data, // n values, each in [0, bins)
                               __global int* hist,       // bins counters, zeroed before the launch
                               uint n, uint bins)
{
    // Your code goes here.
}
