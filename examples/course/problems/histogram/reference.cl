__kernel void reference(__global const int* data, __global int* hist, __local int* scratch, int bins)
{
    atomic_add(hist + data[get_global_id(0)], 1);
}
