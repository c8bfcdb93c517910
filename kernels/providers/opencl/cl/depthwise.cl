// Depthwise convolution, PIXELS outputs at a time. Each vector of channels has its bias and then its taps.

#define EACH_PIXEL UNROLL for (int i = 0; i < PIXELS; ++i)

// Adds one line of the windows whose first starts at column `left`. `line` is the offset of the input line.
INLINE void add_line(Vector acc[PIXELS], global const float* input, int line, int left, global const Vector* taps,
                     const struct Lines lines) {
#ifdef KERNEL_WIDTH
  // With the window's width and stride known, each input is loaded once for all the outputs that use it.
  UNROLL for (int column = 0; column < (PIXELS - 1) * STRIDE + KERNEL_WIDTH; ++column) {
    if (!inside(left + column, lines.across.input)) continue;
    const Vector value = LOAD(input + line + (left + column) * lines.input.pixel_stride);
    EACH_PIXEL {
      if (inside(column - i * STRIDE, KERNEL_WIDTH)) acc[i] += value * taps[column - i * STRIDE];
    }
  }
#else
  for (int kx = 0; kx < lines.across.kernel_size; ++kx) {
    EACH_PIXEL {
      const int x = left + i * lines.across.stride + kx * lines.across.dilation;
      if (inside(x, lines.across.input)) acc[i] += LOAD(input + line + x * lines.input.pixel_stride) * taps[kx];
    }
  }
#endif
}

KERNEL depthwise(int tasks, global float* output, global const float* input, const struct Lines lines,
                 global const float* residual, global const Vector* weights, const struct PostOps post_ops) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Stretch stretch = find_stretch(task, lines);
  weights += stretch.vector * (1 + lines.down.kernel_size * lines.across.kernel_size);
  const bool plain = post_ops.activation == kClamp && !post_ops.has_residual && stretch.first_lane == 0;

  for (int x = stretch.begin; x < stretch.end; x += PIXELS) {
    Vector acc[PIXELS];
    EACH_PIXEL acc[i] = weights[0];
    for (int ky = 0; ky < lines.down.kernel_size; ++ky) {
      const int y = first_tap(lines.down, stretch.y) + ky * lines.down.dilation;
      if (!inside(y, lines.down.input)) continue;
      add_line(acc, input, input_offset(lines, stretch, y, 0), first_tap(lines.across, x),
               weights + 1 + ky * lines.across.kernel_size, lines);
    }
    const int pixel = stretch.line_start + x;
    if (plain) {
      global float* target = output + lines.output.offset + pixel * lines.output.pixel_stride + stretch.channel;
      EACH_PIXEL {
        if (x + i < stretch.end) STORE(bounded(acc[i], post_ops.a, post_ops.b), target + i * lines.output.pixel_stride);
      }
      continue;
    }
    Vector spilled[PIXELS];
    EACH_PIXEL spilled[i] = acc[i];
    KEEP_ROLLED for (int i = 0; i < min(PIXELS, stretch.end - x); ++i) {
      finish_pixel(spilled[i], output, lines.output, residual, post_ops, pixel + i, stretch.channel, stretch.first_lane,
                   WIDTH);
    }
  }
}
