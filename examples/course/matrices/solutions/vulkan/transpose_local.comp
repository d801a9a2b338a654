// Transposes a matrix through shared memory, so that reads and writes are both coalesced.

#version 450

#define TILE 16

layout(std430, binding = 0) readonly buffer In { float source[]; }; // h rows, w columns
layout(std430, binding = 1) writeonly buffer Out { float result[]; }; // w rows, h columns
layout(push_constant) uniform Sizes { uint w, h; };

// The spare column keeps a column of the tile out of a single memory bank.
shared float tile[TILE][TILE + 1];

layout(local_size_x = TILE, local_size_y = TILE) in;
void main()
{
    const uint lx = gl_LocalInvocationID.x;
    const uint ly = gl_LocalInvocationID.y;
    const uint left = gl_WorkGroupID.x * TILE;
    const uint top = gl_WorkGroupID.y * TILE;

    if (left + lx < w && top + ly < h)
        tile[ly][lx] = source[(top + ly) * w + left + lx];
    barrier();
    if (left + ly < w && top + lx < h)
        result[(left + ly) * h + top + lx] = tile[lx][ly];
}
