// Convolution and GEMM for a GPU. A work-group of DOWN x ACROSS items makes a tile of DOWN * ROWS pixels by one panel,
// and an item keeps ROWS pixels by VECTORS vectors of it in registers. The group brings DEPTH words of both operands
// into local memory at a time, gathering the windows as it goes. Local memory has two sides, so that one step's loads
// overlap the arithmetic of the step before, with one barrier between steps. WIDTH is 4.
//
// Where the tiles are too few to fill the device, groups SPLIT the depth. The output is then partial sums,
// which sum_splits.cl adds.

#define ACROSS (GROUP / DOWN)
#define VECTORS (PANEL / WIDTH / ACROSS)
#define TILE (DOWN * ROWS)
#define PITCH (TILE / WIDTH + (DOWN > 1))  // the extra vector spreads the transposed stores over the banks
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; ++v)

// Unrolled further, the largest tile takes over 128 registers on NVIDIA, and a compute unit holds only one work-group.
#if ROWS * VECTORS > 8
#define UNROLL_DEPTH _Pragma("unroll 2")
#else
#define UNROLL_DEPTH _Pragma("unroll 4")
#endif

// The items take turns at the vectors that a step loads: `slot` counts an item's, and `own` is its place among all.
#define INPUT_VECTORS (TILE * DEPTH / WIDTH)
#define WEIGHT_VECTORS (PANEL * DEPTH / WIDTH)
#define SLOTS(vectors) ((vectors + GROUP - 1) / GROUP)
#define EACH_SLOT(vectors)                                                 \
  UNROLL for (uint slot = 0, own = get_local_id(0); slot < SLOTS(vectors); \
              ++slot, own += GROUP) if (vectors % GROUP == 0 || own < vectors)

// Where step k of the depth lies for a window, or -1 in the padding and past the end.
INLINE int locate(const struct Tensor input, const struct Window window, uint k, const struct GemmParams p) {
  if (POINTWISE) return k < p.channels ? window.image + k : -1;
  const uint tap = k / p.channels;
  const uint line = tap / p.across.kernel_size;
  const uint plane = PLANAR ? line / p.down.kernel_size : 0;
  const int y = window.top + (line - plane * p.down.kernel_size) * p.down.dilation;
  const int x = window.left + (tap - line * p.across.kernel_size) * p.across.dilation;
  if (line >= p.planes * p.down.kernel_size || !inside(y, p.down.input) || !inside(x, p.across.input)) return -1;
  return window.image + plane * p.plane_step + (y * p.across.input + x) * input.pixel_stride + k - tap * p.channels;
}

// The inputs of one vector of words, from step k on. They are converted later, so that nothing waits for the load.
// With CONTIGUOUS, the channels are a multiple of that many inputs, which so belong to one tap.
#if PER_WORD == 1
INLINE Stored fetch(const struct Tensor input, const struct Window window, int k, const struct GemmParams p) {
  if (CONTIGUOUS) {
    const int at = locate(input, window, k, p);
    return at < 0 ? (Stored)blank(input) : read_lanes(input, at, 1, 0, WIDTH);
  }
  int lanes[WIDTH];
  UNROLL for (int i = 0; i < WIDTH; ++i) {
    const int at = locate(input, window, k + i, p);
    lanes[i] = at < 0 ? blank(input) : read_one(input, at);
  }
  return LOAD(lanes);
}
#else
// Bytes stay four to a lane.
INLINE Stored fetch(const struct Tensor input, const struct Window window, int k, const struct GemmParams p) {
  if (CONTIGUOUS) {
    const int at = locate(input, window, k, p);
    if (at < 0) return (uchar)blank(input) * 0x01010101u;
    global const uchar* first = input.start + at;
    if ((size_t)first % (WIDTH * PER_WORD) == 0) {
      return PER_WORD == 4 ? *(global const int4*)first : (int4)(*(global const int2*)first, 0, 0);
    }
  }
  int lanes[WIDTH] = {0};
  UNROLL for (int lane = 0; lane < PER_WORD; ++lane) {
    KEEP_ROLLED for (int i = 0; i < 4; ++i) {
      const int at = locate(input, window, k + 4 * lane + i, p);
      lanes[lane] |= (uchar)(at < 0 ? blank(input) : read_one(input, at)) << 8 * i;
    }
  }
  return LOAD(lanes);
}
#endif

INLINE Words to_words(const struct Tensor input, Stored fetched) {
#if HALVES
  return as_half4(convert_short4(fetched));
#elif PER_WORD == 1
  return decode(input, fetched);
#elif PER_WORD == 2
  return as_int4(convert_short8(as_char8(fetched.xy)) - (short)blank(input));
#else
  return fetched;
#endif
}

// One step's operands, on their way from global to local memory.
struct Fetched {
  Stored inputs[SLOTS(INPUT_VECTORS)];
  Words weights[SLOTS(WEIGHT_VECTORS)];
};

INLINE void fetch_step(struct Fetched* fetched, int step, const struct Tensor input, const struct Window* windows,
                       const struct Panel panel, const struct GemmParams p) {
  EACH_SLOT(INPUT_VECTORS)
  fetched->inputs[slot] = fetch(input, windows[slot], (step * DEPTH + own * WIDTH % DEPTH) * PER_WORD, p);
  EACH_SLOT(WEIGHT_VECTORS) fetched->weights[slot] = load_weights(panel.rows, step * WEIGHT_VECTORS + own);
}

// The inputs are transposed, so that an item can read four of its pixels as a vector.
INLINE void share_step(const struct Fetched* fetched, local Words* inputs, local Words* weights,
                       const struct Tensor input) {
  EACH_SLOT(INPUT_VECTORS) {
    const Words words = to_words(input, fetched->inputs[slot]);
    local Word* column = (local Word*)(inputs + own * WIDTH % DEPTH * PITCH) + own * WIDTH / DEPTH;
    column[0] = words.x;
    column[PITCH * WIDTH] = words.y;
    column[2 * PITCH * WIDTH] = words.z;
    column[3 * PITCH * WIDTH] = words.w;
  }
  EACH_SLOT(WEIGHT_VECTORS) weights[own] = fetched->weights[slot];
}

// An item's vectors are interleaved with those of the others, so that neighbouring items read neighbouring banks.
INLINE void multiply_step(Words acc[ROWS][VECTORS], local const Words* inputs, local const Words* weights) {
  UNROLL_DEPTH for (int k = 0; k < DEPTH; ++k) {
    Words line[VECTORS];
    EACH_VECTOR line[v] = weights[(k * VECTORS + v) * ACROSS];
    UNROLL for (int r = 0; r < ROWS; r += WIDTH) {
      const Words pixels = inputs[k * PITCH + r / WIDTH * DOWN];
      EACH_VECTOR {
        acc[r][v] = multiply_add(pixels.x, line[v], acc[r][v]);
        acc[r + 1][v] = multiply_add(pixels.y, line[v], acc[r + 1][v]);
        acc[r + 2][v] = multiply_add(pixels.z, line[v], acc[r + 2][v]);
        acc[r + 3][v] = multiply_add(pixels.w, line[v], acc[r + 3][v]);
      }
    }
  }
}

KERNEL gemm_gpu(const struct Header header, TENSOR(output), TENSOR(input), TENSOR(residual), TENSOR(weights),
                global const struct Steps* groups, const struct GemmParams p) {
  local Words input_tiles[2][DEPTH * PITCH];
  local Words weight_tiles[2][WEIGHT_VECTORS];
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  OPEN(weights, 3);
  // Tasks come in whole groups. A group without one takes no steps, since all its items must reach the same barriers.
  const uint group = group_index();
  const bool busy = group * GROUP < header.tasks;
  const int column = get_local_id(0) % ACROSS;
  const int row = get_local_id(0) / ACROSS;
  const int panel_index = group % p.panels;
  const int split = group / p.panels % p.splits;
  const int first_pixel = group / p.panels / p.splits * TILE;
  const int first_step = p.words / DEPTH * split / p.splits;
  const int steps = busy ? p.words / DEPTH * (split + 1) / p.splits - first_step : 0;
  const struct Panel panel = find_panel(panel_index, weights, groups, p);

  struct Window windows[SLOTS(INPUT_VECTORS)];
  EACH_SLOT(INPUT_VECTORS) {
    const int pixel = min(first_pixel + (int)own * WIDTH / DEPTH, p.pixels - 1);
    windows[slot] = POINTWISE ? (struct Window){pixel * input.pixel_stride} : find_window(pixel, p);
    windows[slot].image += panel.input;
  }
  Sums acc[ROWS][VECTORS];
  EACH_ROW EACH_VECTOR acc[r][v] = split == 0 ? panel.head[v * ACROSS + column] : (Sums)0;

  struct Fetched fetched;
  fetch_step(&fetched, first_step, input, windows, panel, p);
  for (int step = 0; step < steps; ++step) {
    const int side = step % 2;
    share_step(&fetched, input_tiles[side], weight_tiles[side], input);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step + 1 < steps) fetch_step(&fetched, first_step + step + 1, input, windows, panel, p);
#if HALVES
    // A whole depth would be too coarse in f16, so each step's sums move on to f32.
    Words sums[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = 0;
    multiply_step(sums, input_tiles[side] + row, weight_tiles[side] + column);
    EACH_ROW EACH_VECTOR acc[r][v] += (Vector)(sums[r][v].x, sums[r][v].y, sums[r][v].z, sums[r][v].w);
#else
    multiply_step(acc, input_tiles[side] + row, weight_tiles[side] + column);
#endif
  }

  EACH_ROW EACH_VECTOR {
    const int pixel = first_pixel + (r / WIDTH * DOWN + row) * WIDTH + r % WIDTH;
    const int vector = v * ACROSS + column;
    const int count = min(WIDTH, panel.columns - vector * WIDTH);
    if (!busy || pixel >= p.pixels || count <= 0) continue;
#if SPLIT
    *partial_sums(output, split, pixel, panel_index, vector, p) = acc[r][v];
#else
    finish_sums(acc[r][v], panel, pixel, vector, count, output, residual, p.post_ops);
#endif
  }
}
