// gpugrade: global = (n / 256)
__kernel void reference(__global const uint* values, __global uint* total, uint n)
{
    uint sum = 0;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        sum += values[i];
    atomic_add(total, sum);
}
