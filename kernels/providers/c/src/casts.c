#include "integers.h"
#include "nest.h"

// value = scale * (byte - zero)
typedef struct {
  float scale;
  int32_t zero;
  bounds limits;  // of byte - zero
} encoding;

// A NaN becomes the lowest byte.
KERNEL void quantize(const loop* loops, int8_t* out, const float* in, const encoding* stored) {
  const encoding e = *stored;
  EACH_ELEMENT(loops, {
    const float steps = in[first] / e.scale;
    const float held = steps > e.limits.high ? e.limits.high : steps > e.limits.low ? steps : e.limits.low;
    out[target] = (int8_t)(nearest_whole(held) + e.zero);
  });
}

KERNEL void dequantize(const loop* loops, float* out, const int8_t* in, const encoding* stored) {
  const encoding e = *stored;
  EACH_ELEMENT(loops, out[target] = (float)(in[first] - e.zero) * e.scale);
}
