// Wrong: it forgets that there may be more bins than work items.
// Counts how often each value occurs, first per work group. There is one work item for each value.

__kernel void histogram_local(__global const int* data, // each is in [0, bins)
                              __global int* hist,       // zeroed before the launch
                              __local int* scratch,     // one for each bin, not zeroed
                              int bins)
{
    int own = get_local_id(0), items = get_local_size(0);
    for (int bin = own; bin < bins; bin += items)
        scratch[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    atomic_inc(&scratch[data[get_global_id(0)]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (own < bins)
        atomic_add(&hist[own], scratch[own]);
}
