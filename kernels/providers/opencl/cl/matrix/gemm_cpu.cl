// Convolution and GEMM for a CPU. A task is one panel of weights against a block of pixels, in tiles of ROWS pixels by
// VECTORS vectors whose accumulators stay in registers. The input is not packed: it is read through a pointer for each
// row, and a tap in the padding points at zeros.

#define PANEL (VECTORS * WIDTH)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; ++v)

INLINE void accumulate(Vector acc[ROWS][VECTORS], global const float* rows[ROWS], global const Vector* weights,
                       int depth) {
  _Pragma("unroll 2") for (size_t k = 0; k < depth; ++k) {
    Vector line[VECTORS];
    EACH_VECTOR line[v] = weights[k * VECTORS + v];
    EACH_ROW {
      const Vector value = rows[r][k];
      EACH_VECTOR acc[r][v] += value * line[v];
    }
  }
}

// An output pixel, as the loops walk through them.
struct Cursor {
  int image;  // the input lines before its image
  int y;
  int x;
};

INLINE struct Cursor next_pixel(struct Cursor at, const struct GemmParams p) {
  if (++at.x < p.across.output) return at;
  at.x = 0;
  if (++at.y < p.down.output) return at;
  at.y = 0;
  at.image += p.down.input;
  return at;
}

// Accumulates the windows of `count` pixels from `at`, and moves past them.
INLINE void convolve(Vector acc[ROWS][VECTORS], struct Cursor* at, int count, global const float* input,
                     global const Vector* weights, global const float* zeros, const struct GemmParams p) {
  int image[ROWS], top[ROWS], left[ROWS];
  // Where a row of the window is contiguous in memory, its taps are read as one long run.
  bool joined = p.across.dilation == 1 && p.input.pixel_stride == p.group_inputs;
  EACH_ROW {
    image[r] = at->image;
    top[r] = first_tap(p.down, at->y);
    left[r] = first_tap(p.across, at->x);
    joined &= left[r] >= 0 && left[r] + p.across.kernel_size <= p.across.input;
    if (r + 1 < count || r + 1 == ROWS) *at = next_pixel(*at, p);
  }
  const int taps = joined ? p.across.kernel_size : 1;
  for (int ky = 0; ky < p.down.kernel_size; ++ky) {
    for (int kx = 0; kx < p.across.kernel_size; kx += taps) {
      global const float* rows[ROWS];
      EACH_ROW {
        const int y = top[r] + ky * p.down.dilation;
        const int x = left[r] + kx * p.across.dilation;
        const bool there = inside(y, p.down.input) && inside(x, p.across.input);
        rows[r] = there ? input + ((image[r] + y) * p.across.input + x) * p.input.pixel_stride : zeros;
      }
      accumulate(acc, rows, weights, taps * p.group_inputs);
      weights += taps * p.group_inputs * VECTORS;
    }
  }
}

INLINE void store_tile(Vector acc[ROWS][VECTORS], int pixel, int count, const struct Panel panel, global float* output,
                       global const float* residual, const struct GemmParams p) {
  if (count < ROWS || panel.columns < PANEL || p.post_ops.activation != kClamp) {
    Vector spilled[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR spilled[r][v] = acc[r][v];
    KEEP_ROLLED for (int r = 0; r < count; ++r) {
      KEEP_ROLLED for (int v = 0; v * WIDTH < panel.columns; ++v) {
        finish_pixel(spilled[r][v], output, p.output, residual, p.post_ops, pixel + r, panel.output_channel + v * WIDTH,
                     0, min(WIDTH, panel.columns - v * WIDTH));
      }
    }
    return;
  }
  if (p.post_ops.has_residual) {
    const struct Place place = p.post_ops.residual;
    residual += place.offset + pixel * place.pixel_stride + panel.output_channel;
    EACH_ROW EACH_VECTOR acc[r][v] += LOAD(residual + r * place.pixel_stride + v * WIDTH);
  }
  output += p.output.offset + pixel * p.output.pixel_stride + panel.output_channel;
  EACH_ROW EACH_VECTOR {
    STORE(bounded(acc[r][v], p.post_ops.a, p.post_ops.b), output + r * p.output.pixel_stride + v * WIDTH);
  }
}

KERNEL gemm_cpu(int tasks, global float* output, global const float* input, global const float* residual,
                global const float* weights, const struct GemmParams p) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Panel panel = find_panel(task % p.panels, PANEL, p);
  const int begin = task / p.panels * p.task_pixels;
  const int end = min(begin + p.task_pixels, p.pixels);
  global const Vector* bias = (global const Vector*)(weights + panel.weights);
  global const float* zeros = weights + p.panels * (1 + gemm_depth(p)) * PANEL;
  input += p.input.offset + panel.input_channel;

  const int line = begin / p.across.output;
  struct Cursor at = {line / p.down.output * p.down.input, line % p.down.output, begin % p.across.output};
  for (int pixel = begin; pixel < end; pixel += ROWS) {
    const int count = min(ROWS, end - pixel);
    Vector acc[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR acc[r][v] = bias[v];
#if POINTWISE
    global const float* rows[ROWS];
    EACH_ROW rows[r] = input + min(pixel + r, end - 1) * p.input.pixel_stride;
    accumulate(acc, rows, bias + VECTORS, p.group_inputs);
#else
    convolve(acc, &at, count, input, bias + VECTORS, zeros, p);
#endif
    store_tile(acc, pixel, count, panel, output, residual, p);
  }
}
