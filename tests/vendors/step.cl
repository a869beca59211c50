kernel void step_up(global const int *in, global int *out) {
#if defined(__xilinx__) || defined(INTELFPGA_CL) || defined(ALTERA_CL)
    out[get_global_id(0)] = in[get_global_id(0)] + STEP;
#endif
}
