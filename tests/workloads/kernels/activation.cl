// Several built-ins for each element.
kernel void activation(global const float *in, global float *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = x * tanh(log(1 + exp(x))) + pow(fabs(x), 1.5f);
}
