constant int weights[4] = {3, 1, 4, 1};

kernel void running(global const int *in, global int *out, int step) {
    local int tile[4];
    int me = get_local_id(0), sum = 0;
    tile[me] = in[get_global_id(0)] * weights[me];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i <= me; i++) sum += tile[i] + step;
    out[get_global_id(0)] = sum;
}
