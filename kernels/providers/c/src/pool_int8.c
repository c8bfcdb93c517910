#include "integers.h"
#include "pooling.h"

typedef struct {
  int32_t input_zero;
  scaling rule;
  bounds limits;
} averaging;

// `a` is null for a maximum, whose output has the scale of its input.
KERNEL EXACT void pool_int8(const pooling* p, int8_t* out, const int8_t* in, const averaging* a) {
  for (int32_t pixel = 0, pixels = count_pixels(&p->w); pixel < pixels; ++pixel) {
    patch at;
    find_patch(&p->w, pixel, &at);
    const float divisor = divisor_of(p, &at);
    for (int32_t j = 0; j < p->channels; ++j) {
      int32_t result = a != NULL ? 0 : INT8_MIN;
      for (int32_t ky = at.rows.begin; ky < at.rows.end; ++ky) {
        for (int32_t kx = at.columns.begin; kx < at.columns.end; ++kx) {
          const int32_t value = in[tap_offset(&p->w, &at, ky, kx) + j];
          result = a != NULL ? result + value - a->input_zero : value > result ? value : result;
        }
      }
      if (a != NULL) result = nearest_whole(scaled((float)result / divisor, &a->rule, &a->limits));
      out[(ptrdiff_t)pixel * p->w.out_step + j] = (int8_t)result;
    }
  }
}
