// One work-item with a shift register.
#define SPAN 8
kernel void moving_max(global const int *restrict in, global int *restrict out, int count) {
    int window[SPAN] = {0};
    for (int i = 0; i < count; i++) {
        int most = in[i];
        #pragma unroll
        for (int t = SPAN - 1; t > 0; t--) {
            window[t] = window[t - 1];
            most = max(most, window[t]);
        }
        window[0] = in[i];
        out[i] = most;
    }
}
