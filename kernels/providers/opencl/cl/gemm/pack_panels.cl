// Lays out the right operands of a matmul as a GEMM's weights, in f32, with a head of zeros. A task is `span` rows of
// one vector of a panel.
KERNEL pack_panels(const struct Header header, TENSOR(output), TENSOR(input), const struct Matrices m, int transposed,
                   int width, int words, int span) {
  const uint task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  const uint vectors = width / WIDTH;
  const uint pieces = divide_up(1 + words, span);
  const uint panel = task / vectors / pieces;
  const uint matrix_panels = divide_up(m.columns, width);
  const int column = panel % matrix_panels * width + task % vectors * WIDTH;
  const int column_step = transposed ? m.depth : 1;
  const int first = task / vectors % pieces * span;
  input = from(input, panel / matrix_panels * m.depth * m.columns);
  output = from(output, panel * (1 + words) * width + task % vectors * WIDTH);
  for (int row = first; row < min(first + span, 1 + words); ++row) {
    const int k = row - 1;
    Vector value = 0;
    if (inside(k, m.depth) && column < m.columns) {
      value = gather(input, k * (transposed ? 1 : m.columns) + column * column_step, column_step, 0,
                     min(WIDTH, m.columns - column));
    }
    store(value, output, row * width);
  }
}
