// The yardstick for matmul. A work group computes a 128×128 tile, and each work item 8×8 of it in
// registers. While one slice along k is multiplied, the next is on its way from global memory.

#define TILE 128
#ifndef DEPTH
#define DEPTH 8
#endif
#define ITEMS 256
#define LOADS (DEPTH / 8) // float4s per work item, of each factor
#define A_ROWS (ITEMS / (DEPTH / 4))

// gpugrade: global = (w / 128 * 256, h / 128)
__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void matmul(__global const float* restrict a, __global const float* restrict b,
                     __global float* restrict c, uint w, uint h, uint k)
{
    // The slice of a is transposed, so that both are read four elements at a time.
    __local float4 slice_a[2][DEPTH][TILE / 4 + 1], slice_b[2][DEPTH][TILE / 4];
    const int item = get_local_id(0), lane = item % 32, warp = item / 32;
    const uint left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    if (w % TILE || h % TILE || k % DEPTH) {
#pragma unroll 1
        for (int i = item; i < TILE * TILE; i += ITEMS) {
            const uint x = left + i % TILE, y = top + i / TILE;
            if (x >= w || y >= h)
                continue;
            float sum = 0.0f;
#pragma unroll 1
            for (uint z = 0; z < k; ++z)
                sum += a[y * k + z] * b[z * w + x];
            c[y * w + x] = sum;
        }
        return;
    }

    // In float4s. Lanes lie in a zigzag, in which a warp's reads take the fewest turns.
    const int column = warp % 2 * 16 + lane / 2 % 8;
    const int row = warp / 2 * 8 + lane / 16 * 2 + lane % 2;
    const int a_row = item / (DEPTH / 4), a_column = item % (DEPTH / 4) * 4;
    __global const float4* from_a = (__global const float4*)(a + (top + a_row) * k + a_column);
    __global const float4* from_b = (__global const float4*)(b + warp * w + left) + lane;

    float4 next_a[LOADS], next_b[LOADS], sums[8][2];
#pragma unroll
    for (int y = 0; y < 8; ++y)
        sums[y][0] = sums[y][1] = 0.0f;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        next_a[i] = from_a[i * A_ROWS / 4 * k];
        next_b[i] = from_b[i * 2 * w];
    }
    // With two sides, one barrier a turn is enough.
    for (uint rest = k, side = 0; rest > 0; rest -= DEPTH, side ^= 1) {
        // The last turn fetches its own slice again, which is cheaper than a branch.
        if (rest > DEPTH) {
            from_a += DEPTH / 4;
            from_b += DEPTH / 4 * w;
        }
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            ((__local float*)slice_a[side][a_column + 0])[a_row + i * A_ROWS] = next_a[i].x;
            ((__local float*)slice_a[side][a_column + 1])[a_row + i * A_ROWS] = next_a[i].y;
            ((__local float*)slice_a[side][a_column + 2])[a_row + i * A_ROWS] = next_a[i].z;
            ((__local float*)slice_a[side][a_column + 3])[a_row + i * A_ROWS] = next_a[i].w;
            slice_b[side][warp + i * 8][lane] = next_b[i];
            next_a[i] = from_a[i * A_ROWS / 4 * k];
            next_b[i] = from_b[i * 2 * w];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int z = 0; z < DEPTH; ++z) {
            const float4 upper = slice_a[side][z][row], lower = slice_a[side][z][row + 4];
            const float4 of_b[2] = {slice_b[side][z][column], slice_b[side][z][column + 8]};
            const float of_a[8] = {upper.x, upper.y, upper.z, upper.w,
                                   lower.x, lower.y, lower.z, lower.w};
#pragma unroll
            for (int y = 0; y < 8; ++y) {
                sums[y][0] += of_a[y] * of_b[0];
                sums[y][1] += of_a[y] * of_b[1];
            }
        }
    }

    __global float4* to = (__global float4*)(c + (top + row * 4) * w + left) + column;
#pragma unroll
    for (int y = 0; y < 8; ++y) {
        to[(y / 4 * 16 + y % 4) * (w / 4)] = sums[y][0];
        to[(y / 4 * 16 + y % 4) * (w / 4) + 8] = sums[y][1];
    }
}
