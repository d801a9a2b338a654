// Sorts `keys` in place, smallest first.

/* gpugrade: pipeline
fn scan(from, to, n) {
    let groups = div_up(n, 256);
    let totals = scratch(groups);
    launch("scan_groups", n, 256, [from, to, totals, n]);
    if groups > 1 {
        scan(totals, totals, groups);
        launch("add_offsets", n, 256, [to, totals, n]);
    }
}
let chunks = div_up(n, 32);
let counts = scratch(16 * chunks);
let ends = [keys, scratch(n)];
for pass in 0..8 {
    let from = ends[pass % 2];
    launch("count", chunks, 64, [from, counts, 4 * pass, chunks, n]);
    scan(counts, counts, 16 * chunks);
    launch("scatter", chunks, 64, [from, ends[1 - pass % 2], counts, 4 * pass, chunks, n]);
}
*/

#include "prefix_sum.cl"

// Each work item has a chunk of 32 keys. All the counts of one digit lie together.
__kernel void count(__global const uint* keys, __global uint* counts, uint shift, uint chunks, uint n)
{
    uint chunk = get_global_id(0), own[16] = {0};
    if (chunk >= chunks)
        return;
    for (uint i = 32 * chunk; i < min(32 * chunk + 32, n); i++)
        own[keys[i] >> shift & 15]++;
    for (uint digit = 0; digit < 16; digit++)
        counts[digit * chunks + chunk] = own[digit];
}

// `ends` is the prefix sum of the counts. Going backwards keeps equal digits in their order.
__kernel void scatter(__global const uint* from, __global uint* to, __global uint* ends,
                      uint shift, uint chunks, uint n)
{
    uint chunk = get_global_id(0);
    for (uint i = min(32 * chunk + 32, n); i > 32 * chunk; i--) {
        uint key = from[i - 1];
        to[--ends[(key >> shift & 15) * chunks + chunk]] = key;
    }
}
