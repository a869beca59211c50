kernel void add(global const int *restrict a, global const int *restrict b, global int *restrict sum, int n) {
    for (int i = 0; i < n; i++)
        sum[i] += a[i] + b[i];
}

kernel void multiply(global const int *restrict a, global const int *restrict b, global int *restrict c, int n) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

kernel void spread(global const uchar *restrict from, global uchar *restrict to) {
    to[get_global_id(0) * 3] = from[get_global_id(0)] + 1;
}
