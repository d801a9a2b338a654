// Multiplies two matrices tile by tile, holding the tiles in local memory.

#define TILE 16

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
__kernel void matmul_local(__global const float* a, // h rows, k columns
                           __global const float* b, // k rows, w columns
                           __global float* c,       // h rows, w columns
                           uint w, uint h, uint k)
{
    // Your code goes here.
}
