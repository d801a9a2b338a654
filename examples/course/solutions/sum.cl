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

__kernel void reduce(__global const uint* from, __global uint* to, uint n)
{
    __local uint partial[256];
    uint i = get_global_id(0), own = get_local_id(0);
    partial[own] = i < n ? from[i] : 0;
    for (uint stride = 128; stride != 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < stride)
            partial[own] += partial[own + stride];
    }
    if (own == 0)
        to[get_group_id(0)] = partial[0];
}
