// Each kernel is one work-item that changes `count` elements, and pauses halfway through them.

// Returns 0, which no compiler can see: this generator never gives 0.
uint pause(uint rounds) {
    uint x = DESIGN + 1;
    for (uint i = 0; i < rounds; i++) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    return x == 0;
}

#define EACH for (uint i = 0; i < count; i++, key += pause(i == count / 2 ? rounds : 0))

kernel void mix_bytes(global uchar *to, uint at, uint step, uint count, uint key, uint rounds,
                      global const uchar *from, uint from_at) {
    EACH to[at + i * step] = 3 * to[at + i * step] + from[from_at + i] + key;
}

kernel void mix_constant(global uchar *to, uint at, uint step, uint count, uint key, uint rounds,
                         constant uchar *from, uint from_at) {
    EACH to[at + i * step] = 3 * to[at + i * step] + from[from_at + i] + key;
}

kernel void count_up(global uint *to, uint at, uint step, uint count, uint key, uint rounds) {
    EACH atomic_add(&to[(at + i * step) / 4], key);
}

// Shows a buffer as the device sees it.
kernel void show(global uint *to, constant uint *from) {
    to[get_global_id(0)] = from[get_global_id(0)];
}
