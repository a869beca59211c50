// One work-item with a sum that runs through two loops, the inner one short.
kernel void total(global const int *restrict matrix, global int *restrict running, int rows, int columns) {
    int sum = 0;
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++)
            sum += matrix[row * columns + column];
        running[row] = sum;
    }
}
