// A loop that strides over the whole range, and one global counter.
kernel void count_above(global const float *values, global uint *count, float limit, uint n) {
    uint mine = 0;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        mine += values[i] > limit;
    atomic_add(count, mine);
}
