// A prefix sum in each group: two barriers in a loop, and a value kept over one of them.
kernel void scan(global const int *values, global int *sums, local int *partial) {
    uint me = get_local_id(0);
    partial[me] = values[get_global_id(0)];
    for (uint by = 1; by < get_local_size(0); by *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = me >= by ? partial[me - by] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        partial[me] += before;
    }
    sums[get_global_id(0)] = partial[me];
}
