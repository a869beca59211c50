// A hash's message schedule: a private array that stays in RAM, read at four places.
kernel void schedule(global const uint *blocks, global uint *digests) {
    uint w[64], id = get_global_id(0), state = 0;
    #pragma unroll 1
    for (int i = 0; i < 16; i++)
        w[i] = blocks[id * 16 + i];
    #pragma unroll 1
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + rotate(w[i - 15], 25u) + w[i - 7] + (w[i - 2] >> 10);
    #pragma unroll 1
    for (int i = 0; i < 64; i++)
        state = rotate(state, 5u) ^ w[i];
    digests[id] = state;
}
