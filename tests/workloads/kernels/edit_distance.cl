// One work-item filling a table row by row, in place.
#define LENGTH 96
kernel void edit_distance(global const uchar *restrict a, global const uchar *restrict b, global int *restrict out) {
    local int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++)
        row[j] = j;
    for (int i = 1; i <= LENGTH; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= LENGTH; j++) {
            int best = min(min(row[j], row[j - 1]) + 1, diagonal + (a[i - 1] != b[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    for (int j = 0; j <= LENGTH; j++)
        out[j] = row[j];
}
