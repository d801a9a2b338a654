// Slow and plain: each launch doubles the stretch that an element sums.

/* gpugrade: pipeline
let other = scratch(n);
launch("widen", n, 256, [values, sums, 1, n]);
let width = 2;
while width < n {
    launch("widen", n, 256, [sums, other, width, n]);
    launch("widen", n, 256, [other, sums, 2 * width, n]);
    width *= 4;
}
*/

__kernel void widen(__global const uint* from, __global uint* to, uint width, uint n)
{
    uint i = get_global_id(0);
    if (i < n)
        to[i] = from[i] + (i >= width ? from[i - width] : 0);
}
