#include "integers.h"
#include "nest.h"

typedef struct {
  float first_multiplier, second_multiplier, offset;
  bounds limits;
} addition;

KERNEL EXACT void add_int8(const loop* loops, int8_t* out, const int8_t* x, const int8_t* y, const addition* rule) {
  const addition a = *rule;
  EACH_ELEMENT(loops, {
    const float left = (float)x[first] * a.first_multiplier;
    const float right = (float)y[second] * a.second_multiplier;
    out[target] = (int8_t)nearest_whole(clamped(left + right + a.offset, a.limits.low, a.limits.high));
  });
}
