kernel void dot_product(global const float *a, global const float *b, global float *result, uint n) {
    float sum = 0;
    for (uint i = 0; i < n; i++)
        sum += a[i] * b[i];
    *result = sum;
}
