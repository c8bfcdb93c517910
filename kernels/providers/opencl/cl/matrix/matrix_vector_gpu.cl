// A GEMM or 1x1 convolution with too few pixels to fill a tile, for a GPU. A work-group of SIDE x SIDE items takes one
// pixel and one panel of SIDE vectors. Its rows of items split the depth, and add their results in local memory.

KERNEL matrix_vector_gpu(int tasks, global float* output, global const float* input, global const float* residual,
                         global const float* weights, const struct GemmParams p) {
  local Vector partial[SIDE][SIDE];
  const int group = group_index();
  const bool busy = group * GROUP < tasks;
  const int column = get_local_id(0) % SIDE;
  const int row = get_local_id(0) / SIDE;
  const int pixel = group / p.panels;
  const struct Panel panel = find_panel(group % p.panels, SIDE * WIDTH, p);
  global const Vector* bias = (global const Vector*)(weights + panel.weights) + column;
  const int values = p.input.offset + pixel * p.input.pixel_stride + panel.input_channel;

  Vector acc = 0;
  for (int k = row; busy && k < p.group_inputs; k += SIDE) acc += input[values + k] * bias[(1 + k) * SIDE];
  partial[row][column] = acc;
  barrier(CLK_LOCAL_MEM_FENCE);

  const int lanes = min(WIDTH, panel.columns - column * WIDTH);
  if (!busy || row > 0 || lanes <= 0) return;
  acc = *bias;
  for (int other = 0; other < SIDE; ++other) acc += partial[other][column];
  finish_pixel(acc, output, p.output, residual, p.post_ops, pixel, panel.output_channel + column * WIDTH, 0, lanes);
}
