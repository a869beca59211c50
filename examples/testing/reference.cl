// What filters.cl is meant to compute, written for clarity. The tests run this on the CPU.

kernel void blur(global const uchar *image, global uchar *blurred) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    const double weights[] = {0.25, 0.5, 0.25};
    double sum = 0;
    for (int tap = 0; tap < 3; tap++)
        sum += weights[tap] * image[y * width + clamp(x + tap - 1, 0, width - 1)];
    blurred[y * width + x] = round(sum);
}

kernel void levels(global const uchar *pixels, float black, float white, global float *out) {
    out[get_global_id(0)] = mix((double)black, (double)white, pixels[get_global_id(0)] / 255.0);
}
