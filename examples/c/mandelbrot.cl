// Without fused multiply-adds, every device rounds alike and draws the same picture.
#pragma OPENCL FP_CONTRACT OFF

kernel void mandelbrot(global uint *pixels, float left, float bottom, float step, uint limit) {
    uint column = get_global_id(0), row = get_global_id(1);
    float cx = left + column * step, cy = bottom + row * step, x = 0, y = 0;
    uint n = 0;
    for (; n < limit && x * x + y * y <= 4; n++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    uint red = min(n * 10, 255u), green = min(n * n / 4, 255u), blue = min(40 + n * 5, 255u);
    pixels[row * get_global_size(0) + column] = n == limit ? 0 : red << 16 | green << 8 | blue;
}
