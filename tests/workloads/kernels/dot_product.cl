// One work-item whose passes wait for a float adder.
kernel void dot_product(global const float *restrict a, global const float *restrict b, global float *restrict out, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    *out = sum;
}
