// One work-item that keeps some of what it reads, until it reads a zero.
kernel void compact(global const int *restrict in, global int *restrict kept) {
    int count = 0;
    for (int i = 0; in[i] != 0; i++)
        if (in[i] > 0)
            kept[count++] = in[i];
}
