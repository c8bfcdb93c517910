#include "nest.h"

#define BINARY(name, result)                                                                                \
  KERNEL void name(const loop* loops, float* out, const float* xs, const float* ys, const bounds* limits) { \
    const bounds within = *limits;                                                                          \
    EACH_ELEMENT(loops, {                                                                                   \
      const float x = xs[first];                                                                            \
      const float y = ys[second];                                                                           \
      out[target] = clamped(result, within.low, within.high);                                               \
    });                                                                                                     \
  }

BINARY(add_f32, (x + y))
BINARY(subtract_f32, (x - y))
BINARY(multiply_f32, (x * y))
BINARY(divide_f32, (x / y))
BINARY(max_f32, (x < y ? y : x))
BINARY(min_f32, (y < x ? y : x))
BINARY(prelu_f32, (x < 0 ? x * y : x))
