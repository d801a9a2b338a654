// Each work group adds up its part of the values, and writes one partial sum.

#define GROUP 256

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void sum_groups(__global const float* values, __global float* sums, uint n)
{
    // Your code goes here.
}
