// Transposes a matrix through local memory, so that reads and writes are both coalesced.

#define TILE 16

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
__kernel void transpose_local(__global const float* in, // h rows, w columns
                              __global float* out,      // w rows, h columns
                              uint w, uint h)
{
    // The spare column keeps a column of the tile out of a single memory bank.
    __local float tile[TILE][TILE + 1];
    const uint lx = get_local_id(0);
    const uint ly = get_local_id(1);
    const uint left = get_group_id(0) * TILE;
    const uint top = get_group_id(1) * TILE;

    if (left + lx < w && top + ly < h)
        tile[ly][lx] = in[(top + ly) * w + left + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left + ly < w && top + lx < h)
        out[(left + ly) * h + top + lx] = tile[lx][ly];
}
