// Few work-items, each with a long piece of its own.
kernel void chunks(global const int *in, global int *out, int length) {
    int start = get_global_id(0) * length, sum = 0;
    for (int i = start; i < start + length; i++) {
        sum += in[i];
        out[i] = sum;
    }
}
