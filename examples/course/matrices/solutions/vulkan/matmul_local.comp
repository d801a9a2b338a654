// Multiplies two matrices tile by tile, holding the tiles in shared memory.

#version 450

#define TILE 16

layout(std430, binding = 0) readonly buffer A { float a[]; }; // h rows, k columns
layout(std430, binding = 1) readonly buffer B { float b[]; }; // k rows, w columns
layout(std430, binding = 2) writeonly buffer C { float c[]; }; // h rows, w columns
layout(push_constant) uniform Sizes { uint w, h, k; };

shared float tile_a[TILE][TILE];
shared float tile_b[TILE][TILE];

layout(local_size_x = TILE, local_size_y = TILE) in;
void main()
{
    const uint x = gl_GlobalInvocationID.x;
    const uint y = gl_GlobalInvocationID.y;
    const uint lx = gl_LocalInvocationID.x;
    const uint ly = gl_LocalInvocationID.y;

    float sum = 0.0;
    for (uint start = 0; start < k; start += TILE) {
        tile_a[ly][lx] = (y < h && start + lx < k) ? a[y * k + start + lx] : 0.0;
        tile_b[ly][lx] = (x < w && start + ly < k) ? b[(start + ly) * w + x] : 0.0;
        barrier(); // the tiles are complete
        for (uint i = 0; i < TILE; ++i)
            sum += tile_a[ly][i] * tile_b[i][lx];
        barrier(); // the tiles may be overwritten
    }
    if (x < w && y < h)
        c[y * w + x] = sum;
}
