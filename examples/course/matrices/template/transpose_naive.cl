// Transposes a matrix, one element per work item.

__kernel void transpose_naive(__global const float* in, // h rows, w columns
                              __global float* out,      // w rows, h columns
                              uint w, uint h)
{
    // Your code goes here.
}
