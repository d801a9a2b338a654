// Counts how often each value occurs, first per work group. There is one work item for each value.

__kernel void histogram_local(__global const int* data, // each is in [0, bins)
                              __global int* hist,       // zeroed before the launch
                              __local int* scratch,     // one for each bin, not zeroed
                              int bins)
{
    // Your code goes here.
}
