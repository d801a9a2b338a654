// The reference for transpose. A work group moves a 64×64 tile, sixteen bytes at a time.

#define TILE 64
#define ITEMS 256
#define ROWS (ITEMS / (TILE / 4)) // of the tile, per pass of the group

// NVIDIA's cache can be told that what is written is not needed again.
void store_once(__global float* to, float x, float y, float z, float w)
{
#ifdef __NV_CL_C_VERSION
    asm volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};"
                 :: "l"(to), "f"(x), "f"(y), "f"(z), "f"(w));
#else
    *(__global float4*)to = (float4)(x, y, z, w);
#endif
}

// Groups follow one another along the output's rows, since memory minds scattered writes more.
// gpugrade: global = (h / 64 * 256, w / 64)
__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void transpose(__global const float* restrict in, __global float* restrict out,
                        uint w, uint h)
{
    __local float tile[TILE][TILE + 1];
    const uint item = get_local_id(0), top = get_group_id(0) * TILE, left = get_group_id(1) * TILE;
    if (w % TILE || h % TILE) {
#pragma unroll 1
        for (uint i = item; i < TILE * TILE; i += ITEMS) {
            const uint x = left + i % TILE, y = top + i / TILE;
            if (x < w && y < h)
                out[x * h + y] = in[y * w + x];
        }
        return;
    }

    const uint row = item / (TILE / 4), column = item % (TILE / 4) * 4;
    float4 loaded[TILE / ROWS];
#pragma unroll
    for (uint i = 0; i < TILE / ROWS; ++i)
        loaded[i] = *(__global const float4*)(in + (top + row + i * ROWS) * w + left + column);
#pragma unroll
    for (uint i = 0; i < TILE / ROWS; ++i)
        vstore4(loaded[i], 0, &tile[row + i * ROWS][column]);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint i = 0; i < TILE / ROWS; ++i) {
        const uint x = row + i * ROWS, y = column;
        store_once(out + (left + x) * h + top + y,
                   tile[y][x], tile[y + 1][x], tile[y + 2][x], tile[y + 3][x]);
    }
}
