// Data-dependent loops over a private array.
kernel void private_sort(global const int *in, global int *medians) {
    int values[15], id = get_global_id(0);
    for (int i = 0; i < 15; i++) {
        int value = in[id * 15 + i], at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    medians[id] = values[7];
}
