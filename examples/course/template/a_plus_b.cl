// Adds two vectors. There may be more work items than elements.

__kernel void a_plus_b(__global const float* a, __global const float* b, __global float* c, uint n)
{
    // Your code goes here.
}
