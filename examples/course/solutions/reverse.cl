// Reverses each group of 64 elements, in place. A work group has 64 items, and n is a multiple of 64.

__kernel void reverse(__global int* v, int n)
{
    __local int group[64];
    int i = get_global_id(0), own = get_local_id(0);
    group[own] = v[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    v[i] = group[63 - own];
}
