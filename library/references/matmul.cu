// The reference for matmul. A block computes a tile of 128 rows and 256 columns, and each thread 8×16
// of it in registers. While one slice along k is multiplied, the next is on its way from global memory.

constexpr int ROWS = 128, COLUMNS = 256, DEPTH = 8, THREADS = 256;

__device__ void unpack(const float4 four, float* to)
{
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
}

// gpugrade: global = (w / 256 * 256, h / 128); local = (256, 1)
__global__ void __launch_bounds__(THREADS, 1)
matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
       unsigned w, unsigned h, unsigned k)
{
    const int thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
    if (w % COLUMNS || h % ROWS || k % DEPTH) {
#pragma unroll 1
        for (int i = thread; i < ROWS * COLUMNS; i += THREADS) {
            const unsigned x = blockIdx.x * COLUMNS + i % COLUMNS, y = blockIdx.y * ROWS + i / COLUMNS;
            if (x >= w || y >= h)
                continue;
            float sum = 0.0f;
#pragma unroll 1
            for (unsigned z = 0; z < k; ++z)
                sum += a[y * k + z] * b[z * w + x];
            c[y * w + x] = sum;
        }
        return;
    }

    // The slice of a is transposed, so that both are read four elements at a time.
    __shared__ float4 slice_a[2][DEPTH][ROWS / 4 + 1], slice_b[2][DEPTH][COLUMNS / 4];
    // In float4s. Lanes lie in a zigzag, in which a warp's reads take the fewest turns.
    const int column = warp % 2 * 32 + lane / 2 % 8, row = warp / 2 * 8 + lane / 16 * 2 + lane % 2;
    const int a_row = thread / 2, a_column = thread % 2 * 4, b_row = thread / 64, b_column = thread % 64;
    a += size_t(blockIdx.y * ROWS + a_row) * k + a_column;
    b += size_t(b_row) * w + blockIdx.x * COLUMNS + b_column * 4;

    float4 next_a, next_b[2];
    float sums[8][16] = {}, of_a[2][8], of_b[2][16];
    auto fetch = [&] {
        next_a = *(const float4*)a;
#pragma unroll
        for (int i = 0; i < 2; ++i)
            next_b[i] = *(const float4*)(b + size_t(i) * 4 * w);
    };
    auto share = [&](int side) {
        float* to = (float*)slice_a[side][a_column] + a_row;
        to[0 * (ROWS + 4)] = next_a.x;
        to[1 * (ROWS + 4)] = next_a.y;
        to[2 * (ROWS + 4)] = next_a.z;
        to[3 * (ROWS + 4)] = next_a.w;
#pragma unroll
        for (int i = 0; i < 2; ++i)
            slice_b[side][b_row + i * 4][b_column] = next_b[i];
        __syncthreads();
    };
    auto take = [&](int side, int z) {
#pragma unroll
        for (int i = 0; i < 2; ++i)
            unpack(slice_a[side][z][row + i * 4], of_a[z % 2] + i * 4);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            unpack(slice_b[side][z][column + i * 8], of_b[z % 2] + i * 4);
    };

    int side = 0;
    fetch();
    share(side);
    take(side, 0);
#pragma unroll 1
    for (unsigned left = k; left > 0; left -= DEPTH) {
        // The last turn fetches its own slice again, which is cheaper than a branch.
        if (left > DEPTH) {
            a += DEPTH;
            b += DEPTH * w;
        }
        fetch();
#pragma unroll
        for (int z = 0; z < DEPTH; ++z) {
            if (z == DEPTH - 1)
                share(side ^= 1);
            take(side, (z + 1) % DEPTH);
            // To and fro, so that each multiplication shares an operand with the one before.
#pragma unroll
            for (int x = 0; x < 16; ++x)
#pragma unroll
                for (int step = 0; step < 8; ++step) {
                    const int y = x % 2 ? step : 7 - step;
                    sums[y][x] += of_a[z % 2][y] * of_b[z % 2][x];
                }
        }
    }

    // Stored as they are, four sums would need adjacent registers, whose banks then clash in the loop.
    const float one = k > 0 ? 1.0f : 0.0f;
    c += size_t(blockIdx.y * ROWS + row * 4) * w + blockIdx.x * COLUMNS + column * 4;
#pragma unroll
    for (int y = 0; y < 8; ++y)
#pragma unroll
        for (int x = 0; x < 16; x += 4)
            *(float4*)(c + (y / 4 * 16 + y % 4) * w + x * 8) = make_float4(
                one * sums[y][x], one * sums[y][x + 1], one * sums[y][x + 2], one * sums[y][x + 3]);
}
