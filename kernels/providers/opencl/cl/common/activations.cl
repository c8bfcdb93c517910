// Activations, and the epilogue.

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

INLINE Vector times_sigmoid(Vector factor, Vector x) {
  const Vector power = decay(-fabs(x));
  return (x < 0 ? factor * power : factor) / (1 + power);
}

// The normal distribution's tail is by formula 7.1.26 of Abramowitz and Stegun, which is within 1e-7.
INLINE Vector gelu(Vector x) {
  const Vector t = 1 / (1 + 0.3275911f * M_SQRT1_2_F * fabs(x));
  const Vector sum = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  const Vector tail = 0.5f * t * sum * decay(-0.5f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

INLINE Vector gelu_by_tanh(Vector x) {
  return times_sigmoid(x, M_SQRT2_F * M_2_SQRTPI_F * (x + 0.044715f * x * x * x));
}

INLINE Vector activate_by(int kind, Vector x, float a, float b) {
  switch (kind) {
    case kClamp: return bounded(x, a, b);
    case kLeaky: return x < 0 ? a * x : x;
    case kHardSigmoid: return bounded(a * x + b, 0, 1);
    case kHardSwish: return x * bounded(a * x + b, 0, 1);
    case kSigmoid: return times_sigmoid((Vector)1, x);
    case kSwish: return times_sigmoid(x, x);
    case kTanh: return tanh(x);
    case kExp: return exp(x);
    case kGeluByErf: return gelu(x);
    case kGeluByTanh: return gelu_by_tanh(x);
    default: return x;
  }
}

// A program holds the code of just one ACTIVATION, or else of all. On a CPU, it then holds only one copy of that.
#ifndef ACTIVATION
#define ACTIVATION kAnyActivation
#endif

#if NATIVE_CPU
static __attribute__((noinline))
#else
INLINE
#endif
Vector
activate_by_any(int kind, Vector x, float a, float b) {
  return activate_by(kind, x, a, b);
}

INLINE Vector activate(Vector x, const struct PostOps post_ops) {
  if (ACTIVATION == kAnyActivation) return activate_by_any(post_ops.activation, x, post_ops.a, post_ops.b);
  return activate_by(ACTIVATION, x, post_ops.a, post_ops.b);
}

// Applies the epilogue to lanes [begin, end) of a pixel's channels from `channel` on, and stores them.
INLINE void finish_pixel(Vector acc, const struct Tensor output, const struct Tensor residual,
                         const struct PostOps post_ops, int pixel, int channel, int begin, int end) {
  if (post_ops.has_residual) acc += gather(residual, pixel * residual.pixel_stride + channel, 1, begin, end);
  scatter(activate(acc, post_ops), output, pixel * output.pixel_stride + channel, 1, begin, end);
}
