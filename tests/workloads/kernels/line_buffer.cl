// One work-item, with two rows in memory and a window in registers.
#define WIDTH 128
kernel void line_buffer(global const uchar *restrict image, global int *restrict sums, int height) {
    uchar above[WIDTH] = {0}, top[WIDTH] = {0};
    for (int y = 0; y < height; y++) {
        int left = 0, middle = 0;
        for (int x = 0; x < WIDTH; x++) {
            uchar pixel = image[y * WIDTH + x];
            int right = top[x] + above[x] + pixel;
            top[x] = above[x];
            above[x] = pixel;
            sums[y * WIDTH + x] = left + middle + right;
            left = middle;
            middle = right;
        }
    }
}
