// No two words that a wrong address could confuse are alike.
uint pattern(uint at) {
    at ^= at << 13;
    return (at ^ at >> 17) * 5;
}

// `found` gets the number of wrong words, the first of them, and all the bits that were wrong.
kernel void test_memory(global uint *restrict words, uint count, uint first, uint flip, uint step,
                        global uint *restrict found) {
    uint wrong = 0, earliest = UINT_MAX, bits = 0;
    for (uint i = 0; i < (step == 0 ? count : 0); i++)
        words[i] = pattern(first + i) ^ flip;
    for (uint i = 0; i < (step == 1 ? count : 0); i++)
        ((global uchar *)words)[i * 5] = i;
    for (uint i = 0; i < (step == 2 ? count : 0); i++) {
        uint differs = words[i] ^ pattern(first + i) ^ flip;
        wrong += differs != 0;
        earliest = min(earliest, differs ? i : UINT_MAX);
        bits |= differs;
    }
    vstore3((uint3)(wrong, earliest, bits), 0, found);
}
