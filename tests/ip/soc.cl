// Two designs for one SoC, joined by a stream.
#pragma OPENCL EXTENSION cl_intel_channels : enable
typedef struct { int value; bool tlast; } item;

#ifdef SENDER
channel item tx __attribute__((io("tx")));
__attribute__((num_simd_work_items(1))) kernel void square(global int *values, short bias) {
    values[get_global_id(0)] = get_global_id(0) * get_global_id(0) + bias;
}
kernel void send(global const int *values, int count) {
    for (int i = 0; i < count; i++) write_channel_intel(tx, (item){values[i], i % 8 == 7});
}
#else
channel item rx __attribute__((io("rx")));
// The sum of each packet.
kernel void collect(global int *sums, int items) {
    for (int i = 0, packet = 0, sum = 0; i < items; i++) {
        item it = read_channel_intel(rx);
        sum += it.value;
        if (it.tlast) sums[packet++] = sum, sum = 0;
    }
}
#endif
