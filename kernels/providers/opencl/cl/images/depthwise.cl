// Depthwise convolution, PIXELS outputs at a time. Each vector of channels has its offsets, its multipliers and then
// its taps. Only a layer of INTEGERS has multipliers other than 1. Its sums are whole numbers, which f32 holds exactly.

#define EACH_PIXEL UNROLL for (int i = 0; i < PIXELS; ++i)

#ifdef KERNEL_WIDTH
#define COLUMNS ((PIXELS - 1) * STRIDE + KERNEL_WIDTH)
#define MARGIN (KERNEL_WIDTH / 2)
#else
#define COLUMNS 0
#define MARGIN 0
#endif

// Adds one line of the windows, from where the first starts, at column `left`. If they are `usual`, only the columns
// of their margins can be padding.
INLINE void add_line(Vector acc[PIXELS], struct Tensor pixel, int left, bool usual, global const Vector* taps,
                     const struct Lines lines) {
#ifdef KERNEL_WIDTH
  // With the window's width and stride known, each input is loaded once for all the outputs that use it.
  Vector weights[KERNEL_WIDTH];
  UNROLL for (int kx = 0; kx < KERNEL_WIDTH; ++kx) weights[kx] = taps[kx];
  UNROLL for (int column = 0; column < COLUMNS; ++column, pixel = from(pixel, pixel.pixel_stride)) {
    const bool is_sure = usual && column >= MARGIN && column < COLUMNS - MARGIN;
    if (!is_sure && !inside(left + column, lines.across.input)) continue;
    const Vector value = load(pixel, 0);
    EACH_PIXEL {
      if (inside(column - i * STRIDE, KERNEL_WIDTH)) acc[i] += value * weights[column - i * STRIDE];
    }
  }
#else
  for (int kx = 0; kx < lines.across.kernel_size; ++kx) {
    EACH_PIXEL {
      const int column = i * lines.across.stride + kx * lines.across.dilation;
      if (inside(left + column, lines.across.input)) acc[i] += load(pixel, column * pixel.pixel_stride) * taps[kx];
    }
  }
#endif
}

// The rows of a task's windows that lie in the image.
struct Rows {
  int first;
  int count;
  ptrdiff_t step;
};

// `corner` is where the first window meets the first of the rows.
INLINE void convolve(Vector acc[PIXELS], struct Tensor corner, int left, bool usual, const struct Rows rows,
                     global const Vector* weights, const struct Lines lines) {
  global const Vector* taps = weights + 2 + rows.first * lines.across.kernel_size;
  EACH_PIXEL acc[i] = INTEGERS ? (Vector)0 : weights[0];
  KEEP_ROLLED for (int row = 0; row < rows.count; ++row, corner.start += rows.step, taps += lines.across.kernel_size) {
    add_line(acc, corner, left, usual, taps, lines);
  }
  if (INTEGERS) EACH_PIXEL acc[i] = unfused(acc[i], weights[1], weights[0]);
}

INLINE void convolve_line(struct Stretch stretch, const struct Tensor output, const struct Tensor input,
                          const struct Tensor residual, global const Vector* weights, const struct Lines lines,
                          const struct PostOps post_ops) {
  const int top = first_tap(lines.down, stretch.y);
  const struct Rows rows = {
      taps_before(lines.down, top, 0), taps_between(lines.down, top, 0, lines.down.input),
      (ptrdiff_t)lines.down.dilation * lines.across.input * input.pixel_stride * element_bytes(input)};
  const int vector_weights = 2 + lines.down.kernel_size * lines.across.kernel_size;
  const int first_vector = stretch.first_vector;

  EACH_COLUMN_OF(stretch, PIXELS) {
    const int left = first_tap(lines.across, x);
    const int pixel = stretch.line_start + x;
    const struct Tensor corner = input_pixel(input, lines, stretch, top + rows.first * lines.down.dilation, left);
    Vector acc[PIXELS];
    stretch.first_vector = first_vector;
    // On a CPU, a loop with nothing to test is twice as fast.
    if (GROUP == 1 && !post_ops.has_residual && x + PIXELS <= stretch.end && left + MARGIN >= 0 &&
        left + COLUMNS - MARGIN <= lines.across.input) {
      const int whole = min(stretch.end_vector, lines.channels / WIDTH);
      KEEP_ROLLED for (; stretch.first_vector < whole; ++stretch.first_vector) {
        const int channel = stretch.first_vector * WIDTH;
        convolve(acc, from(corner, channel), left, true, rows, weights + stretch.first_vector * vector_weights, lines);
        struct Tensor target = from(output, pixel * output.pixel_stride + channel);
        EACH_PIXEL {
          store(activate(acc[i], post_ops), target, 0);
          target = from(target, target.pixel_stride);
        }
      }
    }
    EACH_VECTOR_OF(stretch, lines.channels) {
      convolve(acc, from(corner, channels.first), left, false, rows, weights + channels.vector * vector_weights, lines);
      EACH_PIXEL {
        if (x + i >= stretch.end) continue;
        finish_pixel(acc[i], output, residual, post_ops, pixel + i, channels.first, channels.first_lane, WIDTH);
      }
    }
  }
}

KERNEL depthwise(const struct Header header, TENSOR(output), TENSOR(input), const struct Lines lines, TENSOR(residual),
                 global const Vector* weights, const struct PostOps post_ops) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  struct Stretch stretch = find_stretch(task, lines);
  do {
    convolve_line(stretch, output, input, residual, weights, lines, post_ops);
    stretch.line_start += lines.across.output;
  } while (GROUP == 1 && ++stretch.y < stretch.end_y);
}
