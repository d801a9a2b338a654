// Transposes a matrix, one element per work item.

__kernel void transpose_naive(__global const float* in, // h rows, w columns
                              __global float* out,      // w rows, h columns
                              uint w, uint h)
{
    const uint x = get_global_id(0);
    const uint y = get_global_id(1);
    if (x < w && y < h)
        out[x * h + y] = in[y * w + x];
}
