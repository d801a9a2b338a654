// Multiplies two matrices, one element of the product per thread.

__global__ void matmul_naive(const float* a, // h rows, k columns
                             const float* b, // k rows, w columns
                             float* c,       // h rows, w columns
                             unsigned w, unsigned h, unsigned k)
{
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h)
        return;

    float sum = 0.0f;
    for (unsigned i = 0; i < k; ++i)
        sum += a[y * k + i] * b[i * w + x];
    c[y * w + x] = sum;
}
