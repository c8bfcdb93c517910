#include "nest.h"

typedef struct {
  float a, b;
} coefficients;

#define UNARY(name, result)                                                                     \
  KERNEL void name(const loop* loops, float* out, const float* in, const coefficients* given) { \
    const coefficients k = *given;                                                              \
    (void)k;                                                                                    \
    EACH_ELEMENT(loops, {                                                                       \
      const float x = in[first];                                                                \
      out[target] = result;                                                                     \
    });                                                                                         \
  }

INLINED float softplus_of(float x) { return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))); }

UNARY(clamp_f32, (clamped(x, k.a, k.b)))
UNARY(leaky_f32, (x < 0 ? k.a * x : x))
UNARY(hard_sigmoid_f32, (clamped(k.a * x + k.b, 0, 1)))
UNARY(hard_swish_f32, (x * clamped(k.a * x + k.b, 0, 1)))
UNARY(sigmoid_f32, (1 / (1 + expf(-x))))
UNARY(swish_f32, (x / (1 + expf(-x))))
UNARY(tanh_f32, (tanhf(x)))
UNARY(exp_f32, (expf(x)))
UNARY(abs_f32, (fabsf(x)))
UNARY(sqrt_f32, (sqrtf(x)))
UNARY(reciprocal_f32, (1 / x))
UNARY(power_f32, (powf(x, k.a)))
UNARY(log_f32, (logf(x)))
UNARY(erf_f32, (erff(x)))
UNARY(gelu_f32, (x * erfcf(-x * 0.70710678f) / 2))
UNARY(gelu_tanh_f32, (x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x))) / 2))
UNARY(elu_f32, (x < 0 ? k.a * expm1f(x) : x))
UNARY(softplus_f32, (softplus_of(x)))
UNARY(mish_f32, (x * tanhf(softplus_of(x))))
UNARY(floor_f32, (floorf(x)))
UNARY(ceil_f32, (ceilf(x)))
UNARY(round_f32, (rintf(x)))
UNARY(sign_f32, (x == 0 ? 0 : copysignf(1, x)))
UNARY(sin_f32, (sinf(x)))
UNARY(cos_f32, (cosf(x)))
