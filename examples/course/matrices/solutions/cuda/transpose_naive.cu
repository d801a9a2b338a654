// Transposes a matrix, one element per thread.

__global__ void transpose_naive(const float* in, // h rows, w columns
                                float* out,      // w rows, h columns
                                unsigned w, unsigned h)
{
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < w && y < h)
        out[x * h + y] = in[y * w + x];
}
