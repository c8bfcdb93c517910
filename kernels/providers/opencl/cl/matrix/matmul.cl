// A matmul of two inputs. `pairs` has where each output matrix and its two operands start. A task is ROWS rows by one
// vector of columns; a last, partial vector is moved back, as in find_stretch.
KERNEL matmul(int tasks, global float* output, global const float* left, global const float* right,
              const struct Matrices m, global const struct Steps* pairs) {
  const int task = task_index();
  if (task >= tasks) return;
  const int vectors = divide_up(m.columns, WIDTH);
  const int tiles = divide_up(m.rows, ROWS);
  const struct Steps start = advanced(m.start, pairs[task / vectors / tiles], 1);
  const int first_row = task / vectors % tiles * ROWS;
  const int count = min(ROWS, m.rows - first_row);
  const int column = min(task % vectors * WIDTH, m.columns - WIDTH);
  const size_t left_step = TRANSPOSES_LEFT ? m.rows : 1;
  right += start.second + column * (TRANSPOSES_RIGHT ? m.depth : 1);

  global const float* rows[ROWS];
  Vector acc[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    rows[r] = left + start.first + (first_row + min(r, count - 1)) * (TRANSPOSES_LEFT ? 1 : m.depth);
    acc[r] = 0;
  }
  for (int k = 0; k < m.depth; ++k, right += TRANSPOSES_RIGHT ? 1 : m.columns) {
    const Vector line = TRANSPOSES_RIGHT ? gather_clamped(right, m.depth, 0, WIDTH - 1) : LOAD(right);
    UNROLL for (int r = 0; r < ROWS; ++r) acc[r] += rows[r][k * left_step] * line;
  }
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const int offset = start.target + (first_row + r) * m.columns + column;
    if (r < count) scatter(acc[r], output, offset, 1, task % vectors * WIDTH - column, WIDTH);
  }
}
