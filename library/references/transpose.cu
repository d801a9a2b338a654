// The reference for transpose. A block moves a 64×64 tile, sixteen bytes at a time, and tells the
// cache that it need not keep what is written. The same hint on the loads would cost 4%.

constexpr unsigned TILE = 64, THREADS = 512;
constexpr unsigned ROWS = THREADS / (TILE / 4); // of the tile, per pass of the block

// Blocks follow one another along the output's rows, since memory minds scattered writes more.
// gpugrade: global = (h / 64 * 512, w / 64); local = (512, 1)
__global__ void __launch_bounds__(THREADS)
transpose(const float* __restrict__ in, float* __restrict__ out, unsigned w, unsigned h)
{
    __shared__ float tile[TILE][TILE + 1];
    const unsigned top = blockIdx.x * TILE, left = blockIdx.y * TILE;
    if (w % TILE || h % TILE) {
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < TILE * TILE; i += THREADS) {
            const unsigned x = left + i % TILE, y = top + i / TILE;
            if (x < w && y < h)
                out[x * h + y] = in[y * w + x];
        }
        return;
    }

    const unsigned row = threadIdx.x / (TILE / 4), column = threadIdx.x % (TILE / 4) * 4;
    float4 loaded[TILE / ROWS];
#pragma unroll
    for (unsigned i = 0; i < TILE / ROWS; ++i)
        loaded[i] = *(const float4*)(in + (top + row + i * ROWS) * w + left + column);
#pragma unroll
    for (unsigned i = 0; i < TILE / ROWS; ++i) {
        float* to = &tile[row + i * ROWS][column];
        to[0] = loaded[i].x, to[1] = loaded[i].y, to[2] = loaded[i].z, to[3] = loaded[i].w;
    }
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < TILE / ROWS; ++i) {
        const unsigned x = row + i * ROWS, y = column;
        __stcs((float4*)(out + (left + x) * h + top + y),
               make_float4(tile[y][x], tile[y + 1][x], tile[y + 2][x], tile[y + 3][x]));
    }
}
