// Multiplies two matrices tile by tile, holding the tiles in local memory.

#define TILE 16

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
__kernel void matmul_local(__global const float* a, // h rows, k columns
                           __global const float* b, // k rows, w columns
                           __global float* c,       // h rows, w columns
                           uint w, uint h, uint k)
{
    __local float tile_a[TILE][TILE];
    __local float tile_b[TILE][TILE];
    const uint x = get_global_id(0);
    const uint y = get_global_id(1);
    const uint lx = get_local_id(0);
    const uint ly = get_local_id(1);

    float sum = 0.0f;
    for (uint start = 0; start < k; start += TILE) {
        tile_a[ly][lx] = (y < h && start + lx < k) ? a[y * k + start + lx] : 0.0f;
        tile_b[ly][lx] = (x < w && start + ly < k) ? b[(start + ly) * w + x] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE); // the tiles are complete
        for (uint i = 0; i < TILE; ++i)
            sum += tile_a[ly][i] * tile_b[i][lx];
        barrier(CLK_LOCAL_MEM_FENCE); // the tiles may be overwritten
    }
    if (x < w && y < h)
        c[y * w + x] = sum;
}
