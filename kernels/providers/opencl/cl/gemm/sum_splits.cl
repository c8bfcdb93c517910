// Adds the partial sums of a GEMM whose depth was split, and applies its epilogue. A task is one vector of a pixel.
KERNEL sum_splits(const struct Header header, TENSOR(output), TENSOR(input), TENSOR(residual), TENSOR(weights),
                  global const struct Steps* groups, const struct GemmParams p) {
  const uint task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  OPEN(weights, 3);
  const int vector = task % (PANEL / WIDTH);
  const int panel_index = task / (PANEL / WIDTH) % p.panels;
  const int pixel = task / (PANEL / WIDTH) / p.panels;
  const struct Panel panel = find_panel(panel_index, weights, groups, p);
  const int count = min(WIDTH, panel.columns - vector * WIDTH);
  if (count <= 0) return;
  Sums sums = 0;
  for (int split = 0; split < p.splits; ++split) sums += *partial_sums(input, split, pixel, panel_index, vector, p);
  finish_sums(sums, panel, pixel, vector, count, output, residual, p.post_ops);
}
