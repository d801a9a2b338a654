// Adds up `values` into `total[0]`, which starts at zero. The sum wraps around.

/* gpugrade: pipeline
let from = values;
while n > 256 {
    let to = scratch(div_up(n, 256));
    launch("reduce", n, 256, [from, to, n]);
    from = to;
    n = div_up(n, 256);
}
launch("reduce", n, 256, [from, total, n]);
*/

#version 450

layout(std430, binding = 0) readonly buffer From { uint from[]; };
layout(std430, binding = 1) buffer To { uint to[]; };
layout(push_constant) uniform Sizes { uint n; };

shared uint partial[256];

layout(local_size_x = 256) in;
void main()
{
    uint i = gl_GlobalInvocationID.x, own = gl_LocalInvocationID.x;
    partial[own] = i < n ? from[i] : 0;
    for (uint stride = 128; stride != 0; stride /= 2) {
        barrier();
        if (own < stride)
            partial[own] += partial[own + stride];
    }
    if (own == 0)
        to[gl_WorkGroupID.x] = partial[0];
}
