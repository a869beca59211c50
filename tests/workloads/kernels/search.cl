// Each load's address comes from the one before.
kernel void search(global const int *sorted, global const int *keys, global int *places, int count) {
    int key = keys[get_global_id(0)], low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[get_global_id(0)] = low;
}
