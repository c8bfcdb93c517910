// Vectors of WIDTH floats, and the epilogue. Every program starts with this.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KEEP_ROLLED _Pragma("unroll 1")

#if WIDTH == 1
typedef float Vector;
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
typedef JOIN(float, WIDTH) Vector;
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(value, to) JOIN(vstore, WIDTH)(value, 0, to)
#endif

// Lanes [begin, end) come from memory, `step` apart, with lane 0 at `offset`. The rest are zero.
INLINE Vector gather(global const float* from, int offset, int step, int begin, int end) {
  if (step == 1 && end - begin == WIDTH) return LOAD(from + offset);
  float lanes[WIDTH];
  STORE((Vector)0, lanes);
  KEEP_ROLLED for (int i = begin; i < end; ++i) lanes[i] = from[offset + i * step];
  return LOAD(lanes);
}

INLINE void scatter(Vector value, global float* to, int offset, int step, int begin, int end) {
  if (step == 1 && end - begin == WIDTH) {
    STORE(value, to + offset);
    return;
  }
  float lanes[WIDTH];
  STORE(value, lanes);
  KEEP_ROLLED for (int i = begin; i < end; ++i) to[offset + i * step] = lanes[i];
}

// Unlike the built-in functions, these are one instruction on a CPU, and keep a NaN in `x`.
INLINE Vector at_least(Vector x, Vector low) { return x < low ? low : x; }
INLINE Vector at_most(Vector x, Vector high) { return x > high ? high : x; }
INLINE Vector bounded(Vector x, float low, float high) { return at_most(at_least(x, (Vector)low), (Vector)high); }

// Out of line, so that a kernel holds one copy of the exponential.
static __attribute__((noinline)) Vector activate_by_exponential(Vector x, int kind) {
  if (kind == kTanh) return tanh(x);
  const Vector power = exp(kind == kExp ? x : -x);
  if (kind == kExp) return power;
  return (kind == kSwish ? x : (Vector)1) / (1 + power);
}

INLINE Vector activate(Vector x, const struct PostOps post_ops) {
  switch (post_ops.activation) {
    case kClamp: return bounded(x, post_ops.a, post_ops.b);
    case kLeaky: return x < 0 ? post_ops.a * x : x;
    case kHardSigmoid: return bounded(post_ops.a * x + post_ops.b, 0, 1);
    case kHardSwish: return x * bounded(post_ops.a * x + post_ops.b, 0, 1);
    default: return activate_by_exponential(x, post_ops.activation);
  }
}

// Applies the epilogue to lanes [begin, end) of a pixel's channels from `channel` on, and stores them.
INLINE void finish_pixel(Vector acc, global float* output, const struct Place place, global const float* residual,
                         const struct PostOps post_ops, int pixel, int channel, int begin, int end) {
  if (post_ops.has_residual) {
    acc += gather(residual, post_ops.residual.offset + pixel * post_ops.residual.pixel_stride + channel, 1, begin, end);
  }
  scatter(activate(acc, post_ops), output, place.offset + pixel * place.pixel_stride + channel, 1, begin, end);
}

// Keeps the compiler from removing the computation of a positive value that is otherwise unused.
INLINE void store_if_negative(Vector value, global float* sink) {
  float lanes[WIDTH];
  STORE(value, lanes);
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i) sum += lanes[i];
  if (sum < 0) *sink = sum;
}
