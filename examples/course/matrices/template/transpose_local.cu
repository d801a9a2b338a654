// Transposes a matrix through shared memory, so that reads and writes are both coalesced.

#define TILE 16

// gpugrade: local = (16, 16)
__global__ void transpose_local(const float* in, // h rows, w columns
                                float* out,      // w rows, h columns
                                unsigned w, unsigned h)
{
    // Your code goes here.
}
