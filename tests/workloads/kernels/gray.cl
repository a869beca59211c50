// Streaming over small vectors.
kernel void gray(global const uchar4 *pixels, global uchar *out) {
    uint4 p = convert_uint4(pixels[get_global_id(0)]);
    out[get_global_id(0)] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
}
