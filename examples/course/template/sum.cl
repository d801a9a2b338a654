// Adds up `values` into `total[0]`, which starts at zero. The sum wraps around.

/* gpugrade: pipeline
// launch(kernel, global size, work-group size, arguments). scratch(length) makes a buffer.
launch("reduce", n, 256, [values, total, n]);
*/

__kernel void reduce(__global const uint* from, __global uint* to, uint n)
{
    // Your code goes here.
}
