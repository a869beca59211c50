channel int items;
kernel void left(global uint *count) { atomic_inc(count); }
kernel void right(global uint *count) { atomic_inc(count); }
kernel void source(global uint *count, global int *out) {
    for (int i = 0; i < 100; i++) { atomic_inc(count); write_channel_intel(items, out[0] = i); }
}
kernel void sink(global uint *count, global int *out) {
    for (int i = 0; i < 100; i++) atomic_add(count, out[1] = read_channel_intel(items));
}
