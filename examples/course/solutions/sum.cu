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

__global__ void reduce(const unsigned* from, unsigned* to, unsigned n)
{
    __shared__ unsigned partial[256];
    unsigned own = threadIdx.x, i = blockIdx.x * blockDim.x + own;
    partial[own] = i < n ? from[i] : 0;
    for (unsigned stride = 128; stride != 0; stride /= 2) {
        __syncthreads();
        if (own < stride)
            partial[own] += partial[own + stride];
    }
    if (own == 0)
        to[blockIdx.x] = partial[0];
}
