// Transposes a matrix through shared memory, so that reads and writes are both coalesced.

#version 450

#define TILE 16

layout(std430, binding = 0) readonly buffer In { float source[]; }; // h rows, w columns
layout(std430, binding = 1) writeonly buffer Out { float result[]; }; // w rows, h columns
layout(push_constant) uniform Sizes { uint w, h; };

layout(local_size_x = TILE, local_size_y = TILE) in;
void main()
{
    // Your code goes here.
}
