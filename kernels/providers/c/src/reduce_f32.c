#include "lines.h"

enum { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN, REDUCE_PRODUCT };

typedef struct {
  lines l;
  int32_t kind;
} reduction;

KERNEL void reduce_f32(const reduction* r, float* out, const float* in) {
  for (int32_t line = 0; line < r->l.count; ++line) {
    const float* values = in + line_start(&r->l, line);
    careful_sum result = {values[0], 0};
    for (ptrdiff_t i = 1; i < r->l.length; ++i) {
      const float value = values[i * r->l.step];
      switch (r->kind) {
        case REDUCE_MAX: result.total = value > result.total ? value : result.total; break;
        case REDUCE_MIN: result.total = value < result.total ? value : result.total; break;
        case REDUCE_PRODUCT: result.total *= value; break;
        default: add_term(&result, value);
      }
    }
    out[line] = r->kind == REDUCE_MEAN ? result.total / (float)r->l.length : result.total;
  }
}
