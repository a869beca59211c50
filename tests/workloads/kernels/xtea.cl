// A cipher's rounds: one long chain of integer operations.
kernel void xtea(global const uint2 *plain, constant uint *key, global uint2 *secret) {
    uint2 v = plain[get_global_id(0)];
    for (uint round = 0, sum = 0; round < 32; round++) {
        v.x += (((v.y << 4) ^ (v.y >> 5)) + v.y) ^ (sum + key[sum & 3]);
        sum += 0x9e3779b9;
        v.y += (((v.x << 4) ^ (v.x >> 5)) + v.x) ^ (sum + key[(sum >> 11) & 3]);
    }
    secret[get_global_id(0)] = v;
}
