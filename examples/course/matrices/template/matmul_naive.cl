// Multiplies two matrices, one element of the product per work item.

__kernel void matmul_naive(__global const float* a, // h rows, k columns
                           __global const float* b, // k rows, w columns
                           __global float* c,       // h rows, w columns
                           uint w, uint h, uint k)
{
    // Your code goes here.
}
