// Transposes a matrix through local memory, so that reads and writes are both coalesced.

#define TILE 16

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
__kernel void transpose_local(__global const float* in, // h rows, w columns
                              __global float* out,      // w rows, h columns
                              uint w, uint h)
{
    // Your code goes here.
}
