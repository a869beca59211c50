// Atomics all over a global table.
kernel void scatter(global const uint *keys, global uint *counts) {
    atomic_inc(&counts[keys[get_global_id(0)]]);
}
