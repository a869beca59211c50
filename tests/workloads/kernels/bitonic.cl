// A sort in local memory: barriers in nested loops, and partners found by exclusive or.
kernel void bitonic(global const uint *keys, global uint *sorted) {
    local uint tile[256];
    uint me = get_local_id(0);
    tile[me] = keys[get_global_id(0)];
    for (uint run = 2; run <= 256; run *= 2)
        for (uint apart = run / 2; apart > 0; apart /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint partner = me ^ apart;
            if (partner > me) {
                uint low = tile[me], high = tile[partner];
                if ((low > high) == ((me & run) == 0)) {
                    tile[me] = high;
                    tile[partner] = low;
                }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    sorted[get_global_id(0)] = tile[me];
}
