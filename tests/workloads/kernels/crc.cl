// One work-item, with a table inside the recurrence.
kernel void crc(global const uchar *restrict bytes, global const uint *restrict table, global uint *restrict out, int count) {
    uint entries[256], state = ~0u;
    for (int i = 0; i < 256; i++)
        entries[i] = table[i];
    for (int i = 0; i < count; i++)
        state = entries[(state ^ bytes[i]) & 255] ^ (state >> 8);
    *out = ~state;
}
