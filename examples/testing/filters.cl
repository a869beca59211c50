// Averages each pixel with its left and right neighbours. Past the edge, the edge counts again.
kernel void blur(global const uchar *image, global uchar *blurred) {
    int x = get_global_id(0), width = get_global_size(0), row = get_global_id(1) * width;
    int left = max(x - 1, 0), right = min(x + 1, width - 1);
    blurred[row + x] = (image[row + left] + 2 * image[row + x] + image[row + right] + 2) / 4;
}

// Maps pixels from 0 to 255 onto the levels from `black` to `white`.
kernel void levels(global const uchar *pixels, float black, float white, global float *out) {
    size_t i = get_global_id(0);
    out[i] = black + pixels[i] * (1.0f / 255) * (white - black);
}
