// Counts how often each value occurs, first per work group in shared memory.
// The course defines MAX_BINS.

#version 450

layout(std430, binding = 0) readonly buffer Data { int data[]; }; // n values, each in [0, bins)
layout(std430, binding = 1) buffer Hist { int hist[]; }; // bins counters, zeroed before the launch
layout(push_constant) uniform Sizes { uint n, bins; };

shared int counts[MAX_BINS];

// gpugrade: global = (n / 16)
layout(local_size_x = 256) in;
void main()
{
    for (uint bin = gl_LocalInvocationID.x; bin < bins; bin += gl_WorkGroupSize.x)
        counts[bin] = 0;
    barrier();

    for (uint i = gl_GlobalInvocationID.x; i < n; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x)
        atomicAdd(counts[data[i]], 1);
    barrier();

    for (uint bin = gl_LocalInvocationID.x; bin < bins; bin += gl_WorkGroupSize.x)
        if (counts[bin] != 0)
            atomicAdd(hist[bin], counts[bin]);
}
