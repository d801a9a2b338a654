// Multiplies two matrices tile by tile, holding the tiles in shared memory.

#define TILE 16

// gpugrade: local = (16, 16)
__global__ void matmul_local(const float* a, // h rows, k columns
                             const float* b, // k rows, w columns
                             float* c,       // h rows, w columns
                             unsigned w, unsigned h, unsigned k)
{
    __shared__ float tile_a[TILE][TILE];
    __shared__ float tile_b[TILE][TILE];
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned lx = threadIdx.x;
    const unsigned ly = threadIdx.y;

    float sum = 0.0f;
    for (unsigned start = 0; start < k; start += TILE) {
        tile_a[ly][lx] = (y < h && start + lx < k) ? a[y * k + start + lx] : 0.0f;
        tile_b[ly][lx] = (x < w && start + ly < k) ? b[(start + ly) * w + x] : 0.0f;
        __syncthreads(); // the tiles are complete
        for (unsigned i = 0; i < TILE; ++i)
            sum += tile_a[ly][i] * tile_b[i][lx];
        __syncthreads(); // the tiles may be overwritten
    }
    if (x < w && y < h)
        c[y * w + x] = sum;
}
