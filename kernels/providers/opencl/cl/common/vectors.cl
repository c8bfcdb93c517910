// Vectors of WIDTH lanes. Every program starts with this.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KEEP_ROLLED _Pragma("unroll 1")

// A driver such as PoCL compiles for the CPU itself, and so has clang's built-in functions for it.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define NATIVE_CPU 1
#else
#define NATIVE_CPU 0
#endif

#if WIDTH == 1
#define WIDE(name) name
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
#define WIDE(name) JOIN(name, WIDTH)
#define LOAD(from) WIDE(vload)(0, from)
#define STORE(value, to) WIDE(vstore)(value, 0, to)
#endif
#define AS(type, value) WIDE(as_##type)(value)
#define CONVERT(type, value) WIDE(convert_##type)(value)

typedef WIDE(float) Vector;

// PoCL's own functions take small integers a few lanes at a time. MOVE_HALF is for channels that come in eights.
#if NATIVE_CPU && WIDTH > 1
#undef STORE
#undef CONVERT
#define STORE(value, to)                           \
  ({                                               \
    __typeof__(+(value)) stored = value;           \
    __builtin_memcpy(to, &stored, sizeof(stored)); \
  })
#define CONVERT(type, value) __builtin_convertvector(value, WIDE(type))
#define IS_HALF(step, begin, end) ((step) == 1 && (begin) == 0 && (end) == WIDTH / 2)
#define MOVE_HALF(to, from) __builtin_memcpy(to, from, WIDTH / 2 * sizeof((*(from))))
#else
#define IS_HALF(step, begin, end) false
#define MOVE_HALF(to, from)
#endif

// AVX-512 moves any neighbouring lanes at once, and does not touch the memory of the others.
#if NATIVE_CPU && WIDTH == 16 && defined(__AVX512BW__) && defined(__AVX512VL__)
#define IS_MASKED(type, step) (sizeof(type) <= 4 && (step) == 1)
#define LANES_BELOW(lane) ((1 << clamp(lane, 0, WIDTH)) - 1)
#define LANES_MASK(begin, end) (LANES_BELOW(end) & ~LANES_BELOW(begin))
#define BY_LANE_SIZE(type, MOVE, vector, address, mask)             \
  if (sizeof(type) == 4) MOVE(int, si512, vector, address, mask);   \
  if (sizeof(type) == 2) MOVE(short, hi256, vector, address, mask); \
  if (sizeof(type) == 1) MOVE(char, qi128, vector, address, mask);
#define LOAD_MASKED(lane, suffix, vector, from, mask) \
  *(WIDE(lane)*)&vector =                             \
      __builtin_ia32_loaddqu##suffix##_mask((const void*)(size_t)(from), *(WIDE(lane)*)&vector, mask)
#define STORE_MASKED(lane, suffix, vector, to, mask) \
  __builtin_ia32_storedqu##suffix##_mask((void*)(size_t)(to), *(const WIDE(lane)*)&vector, mask)
#else
#define IS_MASKED(type, step) false
#define BY_LANE_SIZE(type, MOVE, vector, address, mask)
#endif

#if GROUP == 1
#define EACH_LANE(begin, end) KEEP_ROLLED for (int lane = begin; lane < end; ++lane)
#define IS_ALIGNED(address) true  // enough
#define LOAD_VECTOR(type, from) LOAD(from)
#define STORE_VECTOR(type, value, to) STORE(value, to)
#else
// An array stays in a GPU's registers only if every index is a constant.
#define EACH_LANE(begin, end) UNROLL for (int lane = 0; lane < WIDTH; ++lane) if (lane >= (begin) && lane < (end))
// NVIDIA moves a vector in one instruction only if its type promises that it is aligned, which vload's does not.
#define IS_ALIGNED(address) ((size_t)(address) % (WIDTH * sizeof(*(address))) == 0)
#define LOAD_VECTOR(type, from) (*(global const WIDE(type)*)(from))
#define STORE_VECTOR(type, value, to) (*(global WIDE(type)*)(to) = value)
#endif

// Whether lanes [begin, end), which lie `step` apart from `address` on, can be moved as one vector.
#define IS_VECTOR(address, step, begin, end) \
  (WIDTH == 1 ? (end) > (begin) : (step) == 1 && (end) - (begin) == WIDTH && IS_ALIGNED(address))

// Sets `result` to lanes [begin, end) from memory, and `blank` in the others.
#define GATHER(type, result, from, step, begin, end, blank)               \
  if (IS_VECTOR(from, step, begin, end)) {                                \
    result = LOAD_VECTOR(type, from);                                     \
  } else if (IS_HALF(step, begin, end)) {                                 \
    result = (type)(blank);                                               \
    MOVE_HALF(&result, from);                                             \
  } else if (IS_MASKED(type, step)) {                                     \
    result = (type)(blank);                                               \
    BY_LANE_SIZE(type, LOAD_MASKED, result, from, LANES_MASK(begin, end)) \
  } else {                                                                \
    type lanes[WIDTH];                                                    \
    STORE((WIDE(type))(blank), lanes);                                    \
    EACH_LANE(begin, end) lanes[lane] = (from)[lane * step];              \
    result = LOAD(lanes);                                                 \
  }

#define SCATTER(type, value, to, step, begin, end)                          \
  const WIDE(type) scattered = value;                                       \
  if (IS_VECTOR(to, step, begin, end)) {                                    \
    STORE_VECTOR(type, scattered, to);                                      \
  } else if (IS_HALF(step, begin, end)) {                                   \
    MOVE_HALF(to, (const type*)&scattered);                                 \
  } else if (IS_MASKED(type, step)) {                                       \
    BY_LANE_SIZE(type, STORE_MASKED, scattered, to, LANES_MASK(begin, end)) \
  } else {                                                                  \
    type lanes[WIDTH];                                                      \
    STORE(scattered, lanes);                                                \
    EACH_LANE(begin, end)(to)[lane * step] = lanes[lane];                   \
  }

// Unlike the built-in functions, these are one instruction on a CPU, and keep a NaN in `x`.
INLINE Vector at_least(Vector x, Vector low) { return x < low ? low : x; }
INLINE Vector at_most(Vector x, Vector high) { return x > high ? high : x; }
INLINE Vector bounded(Vector x, float low, float high) { return at_most(at_least(x, (Vector)low), (Vector)high); }

// OpenCL lets a division or a square root be three units off in the last place, so that 6 / 3 may round down to 1. The
// host asks for correct rounding where a device has it. Elsewhere one step of Newton's method repairs the result.
INLINE Vector repaired(Vector estimate, Vector remainder, Vector slope) {
  const Vector better = estimate + remainder / slope;
  return isfinite(better) & (estimate != 0) ? better : estimate;
}

#ifdef ROUNDS_CORRECTLY
INLINE Vector quotient(Vector x, Vector y) { return x / y; }
INLINE Vector root(Vector x) { return sqrt(x); }
#else
INLINE Vector quotient(Vector x, Vector y) { return repaired(x / y, fma(-(x / y), y, x), y); }
INLINE Vector root(Vector x) { return repaired(sqrt(x), fma(-sqrt(x), sqrt(x), x), 2 * sqrt(x)); }
#endif

// Keeps the compiler from removing the computation of a positive value that is otherwise unused.
INLINE void store_if_negative(Vector value, global float* sink) {
  float lanes[WIDTH];
  STORE(value, lanes);
  float sum = 0;
  UNROLL for (int i = 0; i < WIDTH; ++i) sum += lanes[i];
  if (sum < 0) *sink = sum;
}
