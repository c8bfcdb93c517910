// Depthwise convolution, PIXELS outputs at a time. Each vector of channels has its offsets, its multipliers and then
// its taps. Only a layer of INTEGERS has multipliers other than 1. Its sums are whole numbers, which f32 holds exactly.

#define EACH_PIXEL UNROLL for (int i = 0; i < PIXELS; ++i)

// Adds one line of the windows whose first starts at column `left`.
INLINE void add_line(Vector acc[PIXELS], const struct Tensor line, int left, global const Vector* taps,
                     const struct Lines lines) {
#ifdef KERNEL_WIDTH
  // With the window's width and stride known, each input is loaded once for all the outputs that use it.
  Vector weights[KERNEL_WIDTH];
  UNROLL for (int kx = 0; kx < KERNEL_WIDTH; ++kx) weights[kx] = taps[kx];
  UNROLL for (int column = 0; column < (PIXELS - 1) * STRIDE + KERNEL_WIDTH; ++column) {
    if (!inside(left + column, lines.across.input)) continue;
    const Vector value = load(line, (left + column) * line.pixel_stride);
    EACH_PIXEL {
      if (inside(column - i * STRIDE, KERNEL_WIDTH)) acc[i] += value * weights[column - i * STRIDE];
    }
  }
#else
  for (int kx = 0; kx < lines.across.kernel_size; ++kx) {
    EACH_PIXEL {
      const int x = left + i * lines.across.stride + kx * lines.across.dilation;
      if (inside(x, lines.across.input)) acc[i] += load(line, x * line.pixel_stride) * taps[kx];
    }
  }
#endif
}

KERNEL depthwise(const struct Header header, TENSOR(output), TENSOR(input), const struct Lines lines, TENSOR(residual),
                 global const Vector* weights, const struct PostOps post_ops) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  const struct Stretch stretch = find_stretch(task, lines);
  EACH_COLUMN_OF(stretch, PIXELS) EACH_VECTOR_OF(stretch, lines.channels) {
    global const Vector* own = weights + channels.vector * (2 + lines.down.kernel_size * lines.across.kernel_size);
    Vector acc[PIXELS];
    EACH_PIXEL acc[i] = INTEGERS ? (Vector)0 : own[0];
    KEEP_ROLLED for (int ky = 0; ky < lines.down.kernel_size; ++ky) {
      const int y = first_tap(lines.down, stretch.y) + ky * lines.down.dilation;
      if (!inside(y, lines.down.input)) continue;
      add_line(acc, from(input_pixel(input, lines, stretch, y, 0), channels.first), first_tap(lines.across, x),
               own + 2 + ky * lines.across.kernel_size, lines);
    }
    if (INTEGERS) EACH_PIXEL acc[i] = unfused(acc[i], own[1], own[0]);
    const int pixel = stretch.line_start + x;
    if (GROUP == 1 && !post_ops.has_residual && channels.first_lane == 0 && x + PIXELS <= stretch.end) {
      EACH_PIXEL store(activate(acc[i], post_ops), output, (pixel + i) * output.pixel_stride + channels.first);
      continue;
    }
    EACH_PIXEL {
      if (x + i >= stretch.end) continue;
      finish_pixel(acc[i], output, residual, post_ops, pixel + i, channels.first, channels.first_lane, WIDTH);
    }
  }
}
