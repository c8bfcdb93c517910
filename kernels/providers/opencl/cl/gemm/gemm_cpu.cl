// Convolution and GEMM for a CPU. A task takes blocks of pixels, each against some panels of weights, in tiles of ROWS
// pixels by one panel whose accumulators stay in registers. Plain rows of floats are read where they lie. Any other
// input is first staged in the STAGE words of local memory, with a row of words for each pixel's window.

#define VECTORS (PANEL / WIDTH)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r) if (r < rows)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; ++v)

#if STAGE > 0
#define ROW_SPACE local
#if PER_WORD == 1
#define STAGED float
#define TO_STAGED(input, bits) decode(input, bits)
#elif PER_WORD == 4
#define STAGED char
#define TO_STAGED(input, bits) (CONVERT(char, bits) ^ (char)0x80)
#else
#define STAGED short
#define TO_STAGED(input, bits) (CONVERT(short, bits) - (short)blank(input))
#endif

#if NATIVE_CPU
#define STORE_FOUR STORE
#else
#define STORE_FOUR(values, to) vstore4(values, 0, to)
#endif

// These two go by whole vectors, and so spoil what follows a run. That is written later, or else is a row's slack.
INLINE void stage_zeros(local STAGED* to, const struct Tensor input, int count) {
  KEEP_ROLLED for (int i = 0; i < count; i += WIDTH) STORE(TO_STAGED(input, (Stored)blank(input)), to + i);
}

// Copies a run for each of some pixels, whose inputs are `step` apart.
INLINE void stage_runs(local STAGED* to, int pixels, const struct Tensor input, int at, int step, int count,
                       const struct GemmParams p) {
  const size_t pitch = p.staged_pitch * PER_WORD;
  const bool may_read_on = at + (pixels - 1) * step + count + WIDTH <= p.input_end;
  struct Tensor run = from(input, at);
  if (may_read_on && count <= 4) {  // a first layer's runs, for which whole vectors would straddle cache lines
    KEEP_ROLLED for (int pixel = 0; pixel < pixels; ++pixel, to += pitch, run = from(run, step)) {
      const JOIN(STAGED, 4) values = TO_STAGED(input, read_lanes(run, 0, 1, 0, WIDTH)).s0123;
      STORE_FOUR(values, to);
    }
    return;
  }
  const int whole = (may_read_on ? count + WIDTH - 1 : count) / WIDTH * WIDTH;
  KEEP_ROLLED for (int pixel = 0; pixel < pixels; ++pixel, to += pitch, run = from(run, step)) {
    KEEP_ROLLED for (int i = 0; i < whole; i += WIDTH) STORE(TO_STAGED(input, read_lanes(run, i, 1, 0, WIDTH)), to + i);
    if (whole < count) STORE(TO_STAGED(input, read_lanes(run, whole, 1, 0, count - whole)), to + whole);
  }
}

// Stages the windows of some pixels of one output line. With `whole`, none reaches past the left or the right edge.
// Otherwise there is only one.
INLINE void stage_windows(local STAGED* to, int pixels, bool whole, const struct Tensor input,
                          const struct Window window, const struct GemmParams p) {
  // Where a row of the window is contiguous in memory, its taps are one run.
  const int taps = whole && p.across.dilation == 1 && input.pixel_stride == p.channels ? p.across.kernel_size : 1;
  const int count = taps * p.channels;
  KEEP_ROLLED for (int plane = 0; plane < p.planes; ++plane) {
    KEEP_ROLLED for (int ky = 0; ky < p.down.kernel_size; ++ky) {
      KEEP_ROLLED for (int kx = 0; kx < p.across.kernel_size; kx += taps, to += count) {
        const int y = window.top + ky * p.down.dilation;
        const int x = window.left + kx * p.across.dilation;
        if (inside(y, p.down.input) && inside(x, p.across.input)) {
          const int at = window.image + plane * p.plane_step + (y * p.across.input + x) * input.pixel_stride;
          stage_runs(to, pixels, input, at, p.across.stride * input.pixel_stride, count, p);
        } else {
          KEEP_ROLLED for (int pixel = 0; pixel < pixels; ++pixel)
              stage_zeros(to + pixel * p.staged_pitch * PER_WORD, input, count);
        }
      }
    }
  }
}

INLINE void stage_block(local Word* to, const struct Tensor input, int group_start, int begin, int end,
                        const struct GemmParams p) {
  if (p.pointwise) {
    stage_runs((local STAGED*)to, end - begin, input, group_start + begin * input.pixel_stride, input.pixel_stride,
               p.channels, p);
    return;
  }
  const int last_left = p.across.input - 1 - (p.across.kernel_size - 1) * p.across.dilation;
  for (int pixel = begin, pixels; pixel < end; pixel += pixels, to += pixels * p.staged_pitch) {
    struct Window window = find_window(pixel, p);
    window.image += group_start;
    const bool whole = window.left >= 0 && window.left <= last_left;
    const int to_line_end = min(end - pixel, p.across.output - pixel % p.across.output);
    pixels = whole ? min(to_line_end, (last_left - window.left) / p.across.stride + 1) : 1;
    stage_windows((local STAGED*)to, pixels, whole, input, window, p);
  }
}
#else
#define ROW_SPACE global
#endif

// A partial tile, or one whose activation is long. Inlined, its constants would crowd the accumulators out of the
// registers.
static __attribute__((noinline)) void finish_tile(const Sums* sums, int pixel, int count, const struct Panel panel,
                                                  struct Tensor output, struct Tensor residual,
                                                  const struct PostOps post_ops) {
  output.type = output_type;
  residual.type = residual_type;
  const int whole = panel.columns / WIDTH;
  KEEP_ROLLED for (int r = 0; r < count; ++r, sums += VECTORS) {
    KEEP_ROLLED for (int v = 0; v < whole; ++v)
        finish_sums(sums[v], panel, pixel + r, v, WIDTH, output, residual, post_ops);
    if (whole * WIDTH < panel.columns)
      finish_sums(sums[whole], panel, pixel + r, whole, panel.columns % WIDTH, output, residual, post_ops);
  }
}

// Makes the outputs of `count` pixels, in a tile of a constant number of `rows`. Meanwhile it fetches some of the next
// panel, from `ahead` on, and the outputs of a later tile.
INLINE void multiply_tile(const int rows, int pixel, int count, ROW_SPACE const Word* first_row, int pitch,
                          const struct Panel panel, struct Tensor ahead, int ahead_step, const struct Tensor output,
                          const struct Tensor residual, const struct GemmParams p) {
  Sums acc[ROWS][VECTORS];
  ROW_SPACE const Word* inputs[ROWS];
  EACH_ROW inputs[r] = first_row + min(r, count - 1) * pitch;
  EACH_ROW EACH_VECTOR acc[r][v] = panel.head[v];
  const int later = (pixel + 4 * ROWS) * output.pixel_stride + panel.output;
  EACH_ROW EACH_VECTOR fetch_ahead(from(output, later + r * output.pixel_stride), v * WIDTH);
  size_t k = 0;
  KEEP_ROLLED do {
    fetch_ahead(ahead, 0);
    ahead = from(ahead, ahead_step);
    Words line[VECTORS];
    EACH_VECTOR line[v] = load_weights(panel.rows, k * VECTORS + v);
    EACH_ROW EACH_VECTOR acc[r][v] = multiply_add(inputs[r][k], line[v], acc[r][v]);
  }
  while (++k < p.words)
    ;

  if (ACTIVATION > kClamp || count < rows || panel.columns < PANEL) {
    Sums spilled[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR spilled[r][v] = acc[r][v];
    finish_tile(spilled[0], pixel, count, panel, output, residual, p.post_ops);
    return;
  }
  Vector values[ROWS][VECTORS];
  EACH_VECTOR EACH_ROW values[r][v] = value_of(acc[r][v], panel, v);
  if (PER_WORD == 1 && p.post_ops.has_residual) {
    const struct Tensor corner = from(residual, pixel * residual.pixel_stride + panel.output);
    EACH_ROW EACH_VECTOR values[r][v] += load(from(corner, r * corner.pixel_stride), v * WIDTH);
  }
  const struct Tensor corner = from(output, pixel * output.pixel_stride + panel.output);
  EACH_ROW EACH_VECTOR store(activate(values[r][v], p.post_ops), from(corner, r * corner.pixel_stride), v * WIDTH);
}

KERNEL gemm_cpu(const struct Header header, TENSOR(output), TENSOR(input), TENSOR(residual), TENSOR(weights),
                global const struct Steps* groups, const struct GemmParams p) {
#if STAGE > 0
  local Words stage[STAGE / WIDTH];
#endif
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  OPEN(weights, 3);
  const int bands = divide_up(p.panels, p.task_panels);
  const int first_panel = task % bands * p.task_panels;
  const int task_end = min((task / bands + 1) * p.task_pixels, p.pixels);
  const int ahead_step = min(divide_up(PANEL, divide_up(p.block_pixels, ROWS)), 64 / element_bytes(weights));
  const struct Panel first = find_panel(first_panel, weights, groups, p);
  const int panels = min(p.task_panels, p.panels - first_panel);

  for (int begin = task / bands * p.task_pixels; begin < task_end; begin += p.block_pixels) {
    const int end = min(begin + p.block_pixels, task_end);
    struct Panel panel = first;
    for (int index = 0, staged_group = -1; index < panels; ++index) {
      if (index > 0) panel = find_panel(first_panel + index, weights, groups, p);
#if STAGE > 0
      if (panel.input != staged_group) stage_block((local Word*)stage, input, panel.input, begin, end, p);
      staged_group = panel.input;
      const int pitch = p.staged_pitch;
      local const Word* row = (local const Word*)stage;
#else
      const int pitch = input.pixel_stride;
      global const Word* row = (global const Word*)input.start + panel.input + begin * pitch;
#endif
      struct Tensor ahead = from(panel.rows, p.words * PANEL);
      // Tiles one row short take up the remainder, so that none is nearly empty.
      for (int pixel = begin, count; pixel < end; pixel += count, row += count * pitch) {
        if ((end - pixel) % ROWS == 0) {
          count = ROWS;
          multiply_tile(ROWS, pixel, count, row, pitch, panel, ahead, ahead_step, output, residual, p);
        } else {
          count = min(ROWS - 1, end - pixel);
          multiply_tile(ROWS - 1, pixel, count, row, pitch, panel, ahead, ahead_step, output, residual, p);
        }
        ahead = from(ahead, ahead_step * p.words);
      }
    }
  }
}
