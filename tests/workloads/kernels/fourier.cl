// Sine and cosine in a loop.
kernel void fourier(global const float *signal, global float *power, int n) {
    int k = get_global_id(0);
    float re = 0, im = 0;
    for (int t = 0; t < n; t++) {
        float angle = 2 * M_PI_F * (k * t & (n - 1)) / n;
        re += signal[t] * cos(angle);
        im -= signal[t] * sin(angle);
    }
    power[k] = re * re + im * im;
}
