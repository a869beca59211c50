// Each kind of argument and of stream.
#pragma OPENCL EXTENSION cl_intel_channels : enable

typedef struct { char bias; float gain; } setting;
typedef struct { uchar4 bytes; uchar tkeep; bool tlast; ushort tuser; } beat;

channel beat rx __attribute__((io("rx")));
channel beat tx __attribute__((io("tx")));
channel int sums;

kernel void scale(global const float *in, global float *out, setting s, float3 v, long big, local float *spare) {
    size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    size_t own = get_local_id(1) * get_local_size(0) + get_local_id(0);
    spare[own] = in[at] * s.gain;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = spare[own ^ 1] + s.bias + v.z + (big >> 40);
}

kernel void relay(int count) {
    for (int i = 0; i < count; i++) {
        beat it = read_channel_intel(rx);
        write_channel_intel(sums, it.bytes.x + it.bytes.w);
        it.bytes = it.bytes.wzyx;
        write_channel_intel(tx, it);
    }
}

kernel void keep(global int *out, int count) {
    for (int i = 0; i < count; i++) out[i] = read_channel_intel(sums);
    printf("%d kept\n", count);
}
