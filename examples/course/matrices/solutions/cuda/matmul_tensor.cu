// Multiplies two matrices on tensor cores. The inputs may be rounded to half; sums stay float.
// Every size is a multiple of 128.

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr unsigned TILE = 64;
constexpr unsigned STRIDE = TILE + 8; // keeps a fragment's rows out of one another's banks

// Each of a block's 16 warps owns a 16×16 piece of its tile.
// gpugrade: global = (w / 64 * 512, h / 64); local = (512, 1)
__global__ void matmul_tensor(const float* a, // h rows, k columns
                              const float* b, // k rows, w columns
                              float* c,       // h rows, w columns
                              unsigned w, unsigned h, unsigned k)
{
    __shared__ __align__(32) half tile_a[TILE][STRIDE];
    __shared__ __align__(32) half tile_b[TILE][STRIDE];
    const unsigned left = blockIdx.x * TILE;
    const unsigned top = blockIdx.y * TILE;
    const unsigned warp = threadIdx.x / 32;
    const unsigned column = warp % 4 * 16;
    const unsigned row = warp / 4 * 16;

    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> piece_a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> piece_b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (unsigned start = 0; start < k; start += TILE) {
        for (unsigned i = threadIdx.x; i < TILE * TILE; i += blockDim.x) {
            const unsigned x = i % TILE, y = i / TILE;
            tile_a[y][x] = __float2half(a[(top + y) * k + start + x]);
            tile_b[y][x] = __float2half(b[(start + y) * w + left + x]);
        }
        __syncthreads();
        for (unsigned i = 0; i < TILE; i += 16) {
            wmma::load_matrix_sync(piece_a, &tile_a[row][i], STRIDE);
            wmma::load_matrix_sync(piece_b, &tile_b[i][column], STRIDE);
            wmma::mma_sync(sum, piece_a, piece_b, sum);
        }
        __syncthreads();
    }
    wmma::store_matrix_sync(&c[(top + row) * w + left + column], sum, w, wmma::mem_row_major);
}
