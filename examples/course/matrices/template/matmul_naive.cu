// Multiplies two matrices, one element of the product per thread.

__global__ void matmul_naive(const float* a, // h rows, k columns
                             const float* b, // k rows, w columns
                             float* c,       // h rows, w columns
                             unsigned w, unsigned h, unsigned k)
{
    // Your code goes here.
}
