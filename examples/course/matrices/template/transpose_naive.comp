// Transposes a matrix, one element per invocation.

#version 450

layout(std430, binding = 0) readonly buffer In { float source[]; }; // h rows, w columns
layout(std430, binding = 1) writeonly buffer Out { float result[]; }; // w rows, h columns
layout(push_constant) uniform Sizes { uint w, h; };

layout(local_size_x = 16, local_size_y = 16) in;
void main()
{
    // Your code goes here.
}
