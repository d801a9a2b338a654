// Counts how often each value occurs, first per work group in local memory.
// The course defines MAX_BINS.

// gpugrade: global = (n / 16); local = (256)
__kernel void histogram_local(__global const int* data, // n values, each in [0, bins)
                              __global int* hist,       // bins counters, zeroed before the launch
                              uint n, uint bins)
{
    __local int counts[MAX_BINS];
    for (uint bin = get_local_id(0); bin < bins; bin += get_local_size(0))
        counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&counts[data[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = get_local_id(0); bin < bins; bin += get_local_size(0))
        if (counts[bin] != 0)
            atomic_add(&hist[bin], counts[bin]);
}
