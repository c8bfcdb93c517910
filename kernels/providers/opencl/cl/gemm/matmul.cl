// A matmul with too few rows to repay packing its right operand. `pairs` has where each output matrix and its two
// operands start. A task is ROWS rows by one vector of columns.
KERNEL matmul(const struct Header header, TENSOR(output), TENSOR(left), TENSOR(right), const struct Matrices m,
              global const struct Steps* pairs) {
  const uint task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(left, 1);
  OPEN(right, 2);
  const uint vectors = divide_up(m.columns, WIDTH);
  const uint tiles = divide_up(m.rows, ROWS);
  const struct Steps start = pairs[task / vectors / tiles];
  const int first_row = task / vectors % tiles * ROWS;
  const int count = min(ROWS, m.rows - first_row);
  const struct Channels columns = find_channels(task % vectors, m.columns);
  left = from(left, start.first);
  right = from(right, start.second + columns.first * (TRANSPOSES_RIGHT ? m.depth : 1));

  Vector acc[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) acc[r] = 0;
  for (int k = 0; k < m.depth; ++k, right = from(right, TRANSPOSES_RIGHT ? 1 : m.columns)) {
    const Vector line = TRANSPOSES_RIGHT ? gather_clamped(right, 0, m.depth, 0, WIDTH - 1) : load(right, 0);
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const int row = first_row + min(r, count - 1);
      acc[r] += broadcast(left, TRANSPOSES_LEFT ? k * m.rows + row : row * m.depth + k) * line;
    }
  }
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const int at = start.target + (first_row + r) * m.columns + columns.first;
    if (r < count) scatter(acc[r], output, at, 1, columns.first_lane, WIDTH);
  }
}
