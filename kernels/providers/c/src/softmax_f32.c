#include "lines.h"

KERNEL void softmax_f32(const lines* l, float* out, const float* in) {
  for (int32_t line = 0; line < l->count; ++line) {
    const ptrdiff_t start = line_start(l, line);
    const ptrdiff_t end = start + (ptrdiff_t)l->length * l->step;
    float largest = in[start];
    careful_sum sum = {0, 0};
    for (ptrdiff_t i = start; i < end; i += l->step) largest = in[i] > largest ? in[i] : largest;
    for (ptrdiff_t i = start; i < end; i += l->step) {
      out[i] = expf(in[i] - largest);
      add_term(&sum, out[i]);
    }
    for (ptrdiff_t i = start; i < end; i += l->step) out[i] /= sum.total;
  }
}
