// Counts how often each value occurs, with atomics on global memory.

#version 450

layout(std430, binding = 0) readonly buffer Data { int data[]; }; // n values, each in [0, bins)
layout(std430, binding = 1) buffer Hist { int hist[]; }; // bins counters, zeroed before the launch
layout(push_constant) uniform Sizes { uint n, bins; };

layout(local_size_x = 256) in;
void main()
{
    const uint i = gl_GlobalInvocationID.x;
    if (i < n)
        atomicAdd(hist[data[i]], 1);
}
