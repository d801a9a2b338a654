// A merge sort, so that it shares no mistake with a radix sort.

/* gpugrade: pipeline
let other = scratch(n);
let run = 1;
do {
    launch("merge", n, 256, [keys, other, run, n]);
    launch("merge", n, 256, [other, keys, 2 * run, n]);
    run *= 4;
} while run < n;
*/

// Each key finds its place by a search in the neighbouring run.
__kernel void merge(__global const uint* from, __global uint* to, uint run, uint n)
{
    uint i = get_global_id(0);
    if (i >= n)
        return;
    uint key = from[i], start = min((i ^ run) & ~(run - 1), n);
    uint low = start, high = min(start + run, n);
    while (low < high) {
        uint middle = (low + high) / 2;
        if (from[middle] < key || (from[middle] == key && middle < i))
            low = middle + 1;
        else
            high = middle;
    }
    to[(i & ~run) + low - start] = key;
}
