// Math functions of doubles.
kernel void softplus(global const double *in, global double *out) {
    size_t i = get_global_id(0);
    out[i] = log(1 + exp(in[i]));
}
