kernel void prints(global int *out, int at) { printf("at %d\n", at); out[at] = 1; }
