// Two loads and two stores to local memory in each step.
kernel void butterfly(global int *data, local int *tile) {
    uint me = get_local_id(0), size = get_local_size(0), base = get_group_id(0) * 2 * size;
    tile[me] = data[base + me];
    tile[me + size] = data[base + me + size];
    for (uint span = 1; span <= size; span *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint low = (me & (span - 1)) + 2 * (me & ~(span - 1));
        int a = tile[low], b = tile[low + span];
        tile[low] = a + b;
        tile[low + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    data[base + me] = tile[me];
    data[base + me + size] = tile[me + size];
}
