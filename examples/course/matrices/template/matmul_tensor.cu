// Multiplies two matrices on tensor cores. The inputs may be rounded to half; sums stay float.
// Every size is a multiple of 128.

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

__global__ void matmul_tensor(const float* a, // h rows, k columns
                              const float* b, // k rows, w columns
                              float* c,       // h rows, w columns
                              unsigned w, unsigned h, unsigned k)
{
    // Your code goes here.
}
