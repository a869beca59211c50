// A loop of very uneven length, with a branch in it.
kernel void collatz(global uint *steps) {
    uint value = get_global_id(0) + 1, count = 0;
    while (value != 1 && count < 300) {
        value = value & 1 ? 3 * value + 1 : value / 2;
        count++;
    }
    steps[get_global_id(0)] = count;
}
