// Each work group adds up its part of the values, and writes one partial sum.

#define GROUP 256

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void sum_groups(__global const float* values, __global float* sums, uint n)
{
    __local float partial[GROUP];
    const uint item = get_local_id(0);
    partial[item] = get_global_id(0) < n ? values[get_global_id(0)] : 0.0f;
    for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < stride)
            partial[item] += partial[item + stride];
    }
    if (item == 0)
        sums[get_group_id(0)] = partial[0];
}
