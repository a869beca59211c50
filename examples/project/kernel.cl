// This becomes a pipeline that takes a work-item in every cycle.
kernel void saxpy(float a, global const float *x, global const float *y, global float *out) {
    size_t i = get_global_id(0);
    out[i] = a * x[i] + y[i];
}
