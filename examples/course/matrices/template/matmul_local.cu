// Multiplies two matrices tile by tile, holding the tiles in shared memory.

#define TILE 16

// gpugrade: local = (16, 16)
__global__ void matmul_local(const float* a, // h rows, k columns
                             const float* b, // k rows, w columns
                             float* c,       // h rows, w columns
                             unsigned w, unsigned h, unsigned k)
{
    // Your code goes here.
}
