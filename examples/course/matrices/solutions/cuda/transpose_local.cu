// Transposes a matrix through shared memory, so that reads and writes are both coalesced.

#define TILE 16

// gpugrade: local = (16, 16)
__global__ void transpose_local(const float* in, // h rows, w columns
                                float* out,      // w rows, h columns
                                unsigned w, unsigned h)
{
    // The spare column keeps a column of the tile out of a single memory bank.
    __shared__ float tile[TILE][TILE + 1];
    const unsigned lx = threadIdx.x;
    const unsigned ly = threadIdx.y;
    const unsigned left = blockIdx.x * TILE;
    const unsigned top = blockIdx.y * TILE;

    if (left + lx < w && top + ly < h)
        tile[ly][lx] = in[(top + ly) * w + left + lx];
    __syncthreads();
    if (left + ly < w && top + lx < h)
        out[(left + ly) * h + top + lx] = tile[lx][ly];
}
