// Counts how often each value occurs, with one work item for each value.

__kernel void histogram_global(__global const int* data, // each is the index of a bin
                               __global int* hist)       // zeroed before the launch
{
    // Your code goes here.
}
