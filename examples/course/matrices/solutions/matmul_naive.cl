// Multiplies two matrices, one element of the product per work item.

__kernel void matmul_naive(__global const float* a, // h rows, k columns
                           __global const float* b, // k rows, w columns
                           __global float* c,       // h rows, w columns
                           uint w, uint h, uint k)
{
    const uint x = get_global_id(0);
    const uint y = get_global_id(1);
    if (x >= w || y >= h)
        return;

    float sum = 0.0f;
    for (uint i = 0; i < k; ++i)
        sum += a[y * k + i] * b[i * w + x];
    c[y * w + x] = sum;
}
