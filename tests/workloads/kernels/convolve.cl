// An unrolled stencil with clamped borders: many loads whose distances are not constant.
kernel void convolve(global const int *image, constant int *weights, global int *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    #pragma unroll
    for (int dy = -2; dy <= 2; dy++)
        #pragma unroll
        for (int dx = -2; dx <= 2; dx++)
            sum += weights[(dy + 2) * 5 + dx + 2] * image[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    out[y * width + x] = sum;
}
