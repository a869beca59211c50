// A graph's edges: gathers, in lists of unequal length.
kernel void neighbours(global const int *first, global const int *target, global const int *label,
                       global int *least) {
    int node = get_global_id(0), best = label[node];
    for (int edge = first[node]; edge < first[node + 1]; edge++)
        best = min(best, label[target[edge]]);
    least[node] = best;
}
