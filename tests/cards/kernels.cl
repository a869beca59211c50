kernel void add(global const int8 *restrict a, global const int8 *restrict b, global int8 *restrict sum) {
    sum[get_global_id(0)] += a[get_global_id(0)] + b[get_global_id(0)];
}

kernel void spread(global const uchar *restrict from, global uchar *restrict to) {
    to[get_global_id(0) * 3] = from[get_global_id(0)] + 1;
}

kernel void scribble(global int *a, global int *b, global int *c, ulong count) {
    for (ulong i = 0; i < count; i++)
        a[i % 256] = b[i % 256] = c[i % 256] = -1;
}
