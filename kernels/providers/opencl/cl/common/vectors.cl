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
#define AS(type, value) as_##type(value)
#else
typedef JOIN(float, WIDTH) Vector;
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(value, to) JOIN(vstore, WIDTH)(value, 0, to)
#define AS(type, value) JOIN(as_##type, WIDTH)(value)
#endif

// Lanes [begin, end) come from memory, `step` apart, with lane 0 at `offset`. The rest are zero.
INLINE Vector gather(global const float* from, int offset, int step, int begin, int end) {
  if (step == 1 && end - begin == WIDTH) return LOAD(from + offset);
  float lanes[WIDTH];
  STORE((Vector)0, lanes);
  KEEP_ROLLED for (int i = begin; i < end; ++i) lanes[i] = from[offset + i * step];
  return LOAD(lanes);
}

// Lane i is element `first + i` of a run, or its `last` if there are not so many. Unlike `gather`, it suits a hot loop.
INLINE Vector gather_clamped(global const float* from, int step, int first, int last) {
  float lanes[WIDTH];
  UNROLL for (int i = 0; i < WIDTH; ++i) lanes[i] = from[min(first + i, last) * step];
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

// e^x where x is not positive, and 0 where that would be denormal. On a CPU the built-in function is several times
// slower. With x = n log 2 + r, it is 2^n, which is put together from bits, times the series of e^r.
INLINE Vector decay(Vector x) {
  const float rounder = 0x1.8p23f + 127;  // adding it leaves n, with the bias of an exponent, in the lowest bits
  const Vector shifted = x * M_LOG2E_F + rounder;
  const Vector n = shifted - rounder;
  const Vector r = x - n * 0x1.62e4p-1f - n * 0x1.7f7d1cp-20f;  // log 2 in two parts, for an exact first product
  const Vector series =
      1 + r * (1 + r * (0.5f + r * (1 / 6.0f + r * (1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f))))));
  return x < -87 ? (Vector)0 : series * AS(float, AS(uint, shifted) << 23);
}

// The normal distribution's tail is by formula 7.1.26 of Abramowitz and Stegun, which is within 1e-7.
INLINE Vector gelu(Vector x) {
  const Vector t = 1 / (1 + 0.3275911f * M_SQRT1_2_F * fabs(x));
  const Vector sum = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  const Vector tail = 0.5f * t * sum * decay(-0.5f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

INLINE Vector gelu_by_tanh(Vector x) {
  const Vector power = decay(-M_SQRT2_F * M_2_SQRTPI_F * fabs(x + 0.044715f * x * x * x));
  return (x < 0 ? x * power : x) / (1 + power);
}

// Out of line, so that a kernel holds one copy of the exponential.
static __attribute__((noinline)) Vector activate_by_exponential(Vector x, int kind) {
  if (kind == kGeluByErf) return gelu(x);
  if (kind == kGeluByTanh) return gelu_by_tanh(x);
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
