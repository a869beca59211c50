// Three kernels in a chain, as Intel's SDK writes them. Each moves an item every cycle.
#pragma OPENCL EXTENSION cl_intel_channels : enable

enum { WINDOW = 1000 };

channel int samples __attribute__((depth(8)));
channel int sums __attribute__((depth(8)));

kernel void source(global const int *restrict in, int count) {
    for (int i = 0; i < count; i++) write_channel_intel(samples, in[i]);
}

// The sum of the last WINDOW samples. The shift register becomes a RAM.
kernel void moving_sum(int count) {
    int history[WINDOW + 1] = {0}, sum = 0;
    for (int i = 0; i < count; i++) {
        #pragma unroll
        for (int j = WINDOW; j > 0; j--) history[j] = history[j - 1];
        history[0] = read_channel_intel(samples);
        sum += history[0] - history[WINDOW];
        write_channel_intel(sums, sum);
    }
}

kernel void sink(global int *restrict out, int count) {
    for (int i = 0; i < count; i++) out[i] = read_channel_intel(sums);
}
