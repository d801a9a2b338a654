// Multiplies two matrices tile by tile, holding the tiles in shared memory.

#version 450

#define TILE 16

layout(std430, binding = 0) readonly buffer A { float a[]; }; // h rows, k columns
layout(std430, binding = 1) readonly buffer B { float b[]; }; // k rows, w columns
layout(std430, binding = 2) writeonly buffer C { float c[]; }; // h rows, w columns
layout(push_constant) uniform Sizes { uint w, h, k; };

layout(local_size_x = TILE, local_size_y = TILE) in;
void main()
{
    // Your code goes here.
}
