// Wrong: the last work group writes past the end.
// Adds two vectors. There may be more work items than elements.

__kernel void a_plus_b(__global const float* a, __global const float* b, __global float* c, uint n)
{
    uint i = get_global_id(0);
    c[i] = a[i] + b[i];
}
