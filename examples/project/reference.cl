// What the kernel is meant to compute, with precision to spare. The tests run this on the CPU.
kernel void saxpy(float a, global const float *x, global const float *y, global float *out) {
    out[get_global_id(0)] = (double)a * x[get_global_id(0)] + y[get_global_id(0)];
}
