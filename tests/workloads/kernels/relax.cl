// Small groups that work on a tile between two barriers, again and again.
kernel void relax(global const int *in, global int *out, int rounds) {
    local int tile[8][8];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    int value = in[at];
    for (int round = 0; round < rounds; round++) {
        tile[y][x] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = (tile[y][(x + 1) & 7] + tile[y][(x - 1) & 7] + tile[(y + 1) & 7][x] + tile[(y - 1) & 7][x]) >> 2;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[at] = value;
}
