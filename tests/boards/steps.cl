// One source for several designs, which differ by -D NAME and -D OPERATOR.
kernel void NAME(global const uint *in, global uint *out, uint operand) {
    size_t i = get_global_id(0);
    out[i] = in[i] OPERATOR operand;
}
