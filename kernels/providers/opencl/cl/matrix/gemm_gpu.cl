// Convolution and GEMM for a GPU. A work-group of SIDE x SIDE items makes a tile of SIDE * ROWS pixels by one panel
// of SIDE vectors, and an item makes ROWS pixels of one vector. The group brings SIDE steps of the depth into local
// memory at a time, gathering the windows as it goes: neighbouring items read neighbouring channels.

#define PANEL (SIDE * WIDTH)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)

// The windows of an item's pixels.
struct Windows {
  int image[ROWS];  // the input lines before each one's image
  int top[ROWS];
  int left[ROWS];
};

// Step k of the depth for each window, or zeros past its end.
INLINE void fetch(float values[ROWS], global const float* input, const struct Windows* windows, int k,
                  const struct GemmParams p) {
  const int tap = k / p.group_inputs;
  const int ky = tap / p.across.kernel_size;
  const int kx = tap - ky * p.across.kernel_size;
  EACH_ROW {
    const int y = windows->top[r] + ky * p.down.dilation;
    const int x = windows->left[r] + kx * p.across.dilation;
    values[r] = 0;
    if (ky < p.down.kernel_size && inside(y, p.down.input) && inside(x, p.across.input)) {
      const int pixel = (windows->image[r] + y) * p.across.input + x;
      values[r] = input[pixel * p.input.pixel_stride + k - tap * p.group_inputs];
    }
  }
}

KERNEL gemm_gpu(int tasks, global float* output, global const float* input, global const float* residual,
                global const float* weights, const struct GemmParams p) {
  local float input_tile[SIDE][SIDE * ROWS + 1];  // the odd length avoids bank conflicts
  local Vector weight_tile[SIDE][SIDE];
  // Tasks come in whole groups. A group without one takes no steps, since all its items must reach the same barriers.
  const int group = group_index();
  const bool busy = group * GROUP < tasks;
  const int depth = busy ? gemm_depth(p) : 0;
  const int column = get_local_id(0) % SIDE;
  const int row = get_local_id(0) / SIDE;
  const struct Panel panel = find_panel(group % p.panels, PANEL, p);
  const int first_pixel = (group / p.panels * SIDE + row) * ROWS;
  global const Vector* bias = (global const Vector*)(weights + panel.weights) + column;
  global const Vector* lines = bias + SIDE;
  input += p.input.offset + panel.input_channel;

  struct Windows windows;
  Vector acc[ROWS];
  EACH_ROW {
    const int pixel = min(first_pixel + r, p.pixels - 1);
    const int line = pixel / p.across.output;
    windows.image[r] = line / p.down.output * p.down.input;
    windows.top[r] = first_tap(p.down, line % p.down.output);
    windows.left[r] = first_tap(p.across, pixel - line * p.across.output);
    acc[r] = *bias;
  }

  // Each round's loads are started in the round before, so that arithmetic hides their latency.
  float values[ROWS];
  fetch(values, input, &windows, column, p);
  Vector line = row < depth ? lines[row * SIDE] : (Vector)0;
  for (int next = SIDE; next < depth + SIDE; next += SIDE) {
    EACH_ROW input_tile[column][row * ROWS + r] = values[r];
    weight_tile[row][column] = line;
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch(values, input, &windows, next + column, p);
    line = next + row < depth ? lines[(next + row) * SIDE] : (Vector)0;
    UNROLL for (int k = 0; k < SIDE; ++k) {
      const Vector weight = weight_tile[k][column];
      EACH_ROW acc[r] += input_tile[k][row * ROWS + r] * weight;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  const int lanes = min(WIDTH, panel.columns - column * WIDTH);
  EACH_ROW {
    if (busy && lanes > 0 && first_pixel + r < p.pixels) {
      finish_pixel(acc[r], output, p.output, residual, p.post_ops, first_pixel + r,
                   panel.output_channel + column * WIDTH, 0, lanes);
    }
  }
}
