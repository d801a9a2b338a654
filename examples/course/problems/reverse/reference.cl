// One work item swaps both elements of a pair, so it needs no barrier.
__kernel void reference(__global int* v, int n)
{
    int i = get_global_id(0), mirror = i ^ 63;
    if (i < mirror) {
        int value = v[i];
        v[i] = v[mirror];
        v[mirror] = value;
    }
}
