// Transposes a matrix, one element per thread.

__global__ void transpose_naive(const float* in, // h rows, w columns
                                float* out,      // w rows, h columns
                                unsigned w, unsigned h)
{
    // Your code goes here.
}
