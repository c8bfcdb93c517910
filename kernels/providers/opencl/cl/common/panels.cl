// What the GEMM kernels share. They multiply words, each of which holds PER_WORD steps of the depth:
//
//   1   a float, or with HALVES an f16
//   2   two int16, from which the zero points have been taken
//   4   four int8. The weights have no zero point, and the accumulators start by making up for the input's. With
//       VNNI, the inputs are made unsigned
//
// Weights lie in panels of PANEL columns. A panel has a head, and then a row for each word of the depth. The head is a
// row of the values that the accumulators start from and, for integers, rows of multipliers and of offsets.
#ifdef PANEL

#if HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half Word;
typedef WIDE(half) Words;
#elif PER_WORD == 1
typedef float Word;
typedef Vector Words;
#else
typedef int Word;
typedef WIDE(int) Words;
#endif

#if PER_WORD == 1
typedef Vector Sums;
#define HEAD_ROWS 1
#else
typedef WIDE(int) Sums;
#define HEAD_ROWS 3
#endif

INLINE Words multiply_add(Word x, Words y, Words sum) {
#if PER_WORD == 1
  return sum + x * y;
#elif defined(VNNI) && NATIVE_CPU && (WIDTH == 16 && defined(__AVX512F__) || WIDTH == 8 && defined(__AVX2__))
  // A driver that is older than the CPU does not know that it has the instruction. VNNI is 2 without AVX-512.
#if VNNI == 2
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"((Words)x), "x"(y));
#else
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"((Words)x), "v"(y));
#endif
  return sum;
#elif defined(VNNI)
  UNROLL for (int i = 0; i < 4; ++i) sum += (x >> 8 * i & 0xff) * (y << 24 - 8 * i >> 24);
  return sum;
#elif defined(DOT_PRODUCTS) && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
  const uint4 bytes = as_uint4(y);
  return sum + (int4)(dot_4x8packed_ss_int(as_uint(x), bytes.x), dot_4x8packed_ss_int(as_uint(x), bytes.y),
                      dot_4x8packed_ss_int(as_uint(x), bytes.z), dot_4x8packed_ss_int(as_uint(x), bytes.w));
#elif PER_WORD == 2 && NATIVE_CPU && WIDTH == 16 && defined(__AVX512BW__)
  typedef short Shorts __attribute__((ext_vector_type(32)));
  return sum + __builtin_ia32_pmaddwd512(__builtin_astype((Words)x, Shorts), __builtin_astype(y, Shorts));
#elif PER_WORD == 2 && NATIVE_CPU && WIDTH == 8 && defined(__AVX2__)
  return sum + __builtin_ia32_pmaddwd256(as_short16((Words)x), as_short16(y));
#else
  const int bits = 32 / PER_WORD;
  UNROLL for (int i = 0; i < PER_WORD; ++i) sum += (x << i * bits >> 32 - bits) * (y << i * bits >> 32 - bits);
  return sum;
#endif
}

struct Panel {
  global const Sums* head;
  struct Tensor rows;
  int input;  // where its group starts
  int output;
  int columns;  // those that exist
};

// Rows of 16 bits are padded to an even number, which keeps the next head aligned.
INLINE size_t panel_bytes(const struct Tensor weights, int words) {
  return (HEAD_ROWS + (size_t)(HAS_HALF_WORDS(weights) ? (words + 1) / 2 : words)) * sizeof(float) * PANEL;
}

// `groups` has where each group's output and input start, and its first panel.
INLINE struct Panel find_panel(uint index, struct Tensor weights, global const struct Steps* groups,
                               const struct GemmParams p) {
  const struct Steps group = groups[(p.first_panel + index) / p.group_panels];
  const int own = (p.first_panel + index) % p.group_panels;
  weights.start += (group.second + own - p.first_panel) * panel_bytes(weights, p.words);
  struct Panel found = {(global const Sums*)weights.start, weights, group.first, group.target + own * PANEL,
                        min(PANEL, p.group_outputs - own * PANEL)};
  found.rows.start += HEAD_ROWS * sizeof(float) * PANEL;
  return found;
}

// A vector of a panel's rows, counted through them all.
INLINE Words load_weights(const struct Tensor rows, size_t vector) {
#if PER_WORD == 1 && !HALVES
  if (HAS_HALF_WORDS(rows)) return decode(rows, CONVERT(int, ((global const WIDE(short)*)rows.start)[vector]));
#endif
  return ((global const Words*)rows.start)[vector];
}

// Integers are requantised.
INLINE Vector value_of(Sums sums, const struct Panel panel, int vector) {
#if PER_WORD == 1
  return sums;
#else
  global const Vector* head = (global const Vector*)panel.head + vector;
  return unfused(CONVERT(float, sums), head[PANEL / WIDTH], head[2 * PANEL / WIDTH]);
#endif
}

// Applies the epilogue to one vector of a pixel's sums, and stores its first `count` lanes.
INLINE void finish_sums(Sums sums, const struct Panel panel, int pixel, int vector, int count,
                        const struct Tensor output, const struct Tensor residual, const struct PostOps post_ops) {
  finish_pixel(value_of(sums, panel, vector), output, residual, post_ops, pixel, panel.output + vector * WIDTH, 0,
               count);
}

// Where the window of an output pixel lies.
struct Window {
  int image;  // the offset of its image
  int top;
  int left;
};

INLINE struct Window find_window(uint pixel, const struct GemmParams p) {
  const uint line = pixel / p.across.output;
  const struct Window found = {line / p.down.output * p.image_step, first_tap(p.down, line % p.down.output),
                               first_tap(p.across, pixel % p.across.output)};
  return found;
}

// The vector of partial sums in which one part of a split depth leaves its result.
INLINE global Sums* partial_sums(const struct Tensor scratch, int split, int pixel, int panel, int vector,
                                 const struct GemmParams p) {
  return (global Sums*)scratch.start + ((split * p.pixels + pixel) * p.panels + panel) * (PANEL / WIDTH) + vector;
}

#endif
