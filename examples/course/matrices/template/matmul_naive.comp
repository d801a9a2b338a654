// Multiplies two matrices, one element of the product per invocation.

#version 450

layout(std430, binding = 0) readonly buffer A { float a[]; }; // h rows, k columns
layout(std430, binding = 1) readonly buffer B { float b[]; }; // k rows, w columns
layout(std430, binding = 2) writeonly buffer C { float c[]; }; // h rows, w columns
layout(push_constant) uniform Sizes { uint w, h, k; };

layout(local_size_x = 16, local_size_y = 16) in;
void main()
{
    // Your code goes here.
}
