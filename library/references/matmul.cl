// The reference for matmul. A work group computes a tile of 128 rows, and each work item 8×16 of it in
// registers. While one slice along k is multiplied, the next is on its way from global memory.

#define ROWS 128
#define COLUMNS 256
#define DEPTH 8
#define ITEMS (ROWS * COLUMNS / (8 * 16))
#define A_ROWS (ITEMS / (DEPTH / 4)) // per load of the group
#define B_ROWS (ITEMS / (COLUMNS / 4))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

#define FETCH()                                                                           \
    EACH(i, ROWS / A_ROWS) next_a[i] = *(__global const float4*)(a + (size_t)i * A_ROWS * k); \
    EACH(i, DEPTH / B_ROWS) next_b[i] = *(__global const float4*)(b + (size_t)i * B_ROWS * w);

// The slice of a is transposed, so that both are read four elements at a time.
#define SHARE()                                                                           \
    EACH(i, ROWS / A_ROWS) {                                                              \
        __local float* to = (__local float*)slice_a[side][a_column] + a_row + i * A_ROWS; \
        to[0 * (ROWS + 4)] = next_a[i].x;                                                 \
        to[1 * (ROWS + 4)] = next_a[i].y;                                                 \
        to[2 * (ROWS + 4)] = next_a[i].z;                                                 \
        to[3 * (ROWS + 4)] = next_a[i].w;                                                 \
    }                                                                                     \
    EACH(i, DEPTH / B_ROWS) slice_b[side][b_row + i * B_ROWS][b_column] = next_b[i];      \
    barrier(CLK_LOCAL_MEM_FENCE);

#define UNPACK(four, to) { const float4 v = four; (to)[0] = v.x; (to)[1] = v.y; (to)[2] = v.z; (to)[3] = v.w; }

#define TAKE(z)                                                                           \
    EACH(i, 2) UNPACK(slice_a[side][z][row + i * 4], of_a[(z) % 2] + i * 4)               \
    EACH(i, 4) UNPACK(slice_b[side][z][column + i * 8], of_b[(z) % 2] + i * 4)

// gpugrade: global = (w / 256 * 256, h / 128)
__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void matmul(__global const float* restrict a, __global const float* restrict b,
                     __global float* restrict c, uint w, uint h, uint k)
{
    __local float4 slice_a[2][DEPTH][ROWS / 4 + 1], slice_b[2][DEPTH][COLUMNS / 4];
    const int item = get_local_id(0), lane = item % 32, warp = item / 32;
    const uint left = get_group_id(0) * COLUMNS, top = get_group_id(1) * ROWS;
    if (w % COLUMNS || h % ROWS || k % DEPTH) {
#pragma unroll 1
        for (int i = item; i < ROWS * COLUMNS; i += ITEMS) {
            const uint x = left + i % COLUMNS, y = top + i / COLUMNS;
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
    const int column = warp % (COLUMNS / 128) * 32 + lane / 2 % 8;
    const int row = warp / (COLUMNS / 128) * 8 + lane / 16 * 2 + lane % 2;
    const int a_row = item / (DEPTH / 4), a_column = item % (DEPTH / 4) * 4;
    const int b_row = item / (COLUMNS / 4), b_column = item % (COLUMNS / 4);
    a += (size_t)(top + a_row) * k + a_column;
    b += (size_t)b_row * w + left + b_column * 4;

    float4 next_a[ROWS / A_ROWS], next_b[DEPTH / B_ROWS];
    float sums[8][16] = {{0}}, of_a[2][8], of_b[2][16];
    int side = 0;
    FETCH()
    SHARE()
    TAKE(0)
#pragma unroll 1
    for (uint rest = k; rest > 0; rest -= DEPTH) {
        // The last turn fetches its own slice again, which is cheaper than a branch.
        if (rest > DEPTH) {
            a += DEPTH;
            b += DEPTH * w;
        }
        FETCH()
        EACH(z, DEPTH) {
            if (z == DEPTH - 1) {
                side ^= 1;
                SHARE()
            }
            TAKE((z + 1) % DEPTH)
            // To and fro, so that each multiplication shares an operand with the one before.
            EACH(x, 16) EACH(step, 8) {
                const int y = x % 2 ? step : 7 - step;
                sums[y][x] += of_a[z % 2][y] * of_b[z % 2][x];
            }
        }
    }

    // Stored as they are, four sums would need adjacent registers, whose banks then clash in the loop.
    const float one = k > 0 ? 1.0f : 0.0f;
    c += (size_t)(top + row * 4) * w + left + column * 4;
    EACH(y, 8) EACH(i, 4)
        *(__global float4*)(c + (y / 4 * 16 + y % 4) * w + i * 32) =
            one * (float4)(sums[y][4 * i], sums[y][4 * i + 1], sums[y][4 * i + 2], sums[y][4 * i + 3]);
}
