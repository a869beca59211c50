// Written in vectors.
kernel void brighten(global const uchar16 *in, global uchar16 *out) {
    size_t i = get_global_id(0);
    out[i] = add_sat(in[i], (uchar16)40);
}
