// Counts how often each value occurs, first per work group in shared memory.
// The course defines MAX_BINS.

#version 450

layout(std430, binding = 0) readonly buffer Data { int data[]; }; // n values, each in [0, bins)
layout(std430, binding = 1) buffer Hist { int hist[]; }; // bins counters, zeroed before the launch
layout(push_constant) uniform Sizes { uint n, bins; };

layout(local_size_x = 256) in;
void main()
{
    // Your code goes here.
}
