// One work-item that changes a memory where the data says.
kernel void tally(global const uchar *restrict bytes, global uint *restrict bins, int count) {
    uint counts[256];
    for (int i = 0; i < 256; i++)
        counts[i] = 0;
    for (int i = 0; i < count; i++)
        counts[bytes[i]]++;
    for (int i = 0; i < 256; i++)
        bins[i] = counts[i];
}
