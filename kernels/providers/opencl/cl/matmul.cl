// A matmul of two inputs. A task is ROWS rows by one vector of columns; a last, partial vector is moved back, as in
// find_stretch.
KERNEL matmul(int tasks, global float* output, global const float* left, global const float* right,
              const struct Matrices m) {
  const int task = task_index();
  if (task >= tasks) return;
  const int vectors = divide_up(m.columns, WIDTH);
  const int tiles = divide_up(m.rows, ROWS);
  const int matrix = task / vectors / tiles;
  const int first_row = matrix * m.rows + task / vectors % tiles * ROWS;
  const int count = min(ROWS, (matrix + 1) * m.rows - first_row);
  const int column = min(task % vectors * WIDTH, m.columns - WIDTH);
  right += m.start.second + matrix * m.depth * m.columns + column;

  global const float* rows[ROWS];
  Vector acc[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    rows[r] = left + m.start.first + (first_row + min(r, count - 1)) * m.depth;
    acc[r] = 0;
  }
  for (int k = 0; k < m.depth; ++k, right += m.columns) {
    const Vector line = LOAD(right);
    UNROLL for (int r = 0; r < ROWS; ++r) acc[r] += rows[r][k] * line;
  }
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const int offset = m.start.target + (first_row + r) * m.columns + column;
    if (r < count) scatter(acc[r], output, offset, 1, task % vectors * WIDTH - column, WIDTH);
  }
}
