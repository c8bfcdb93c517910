#include "lines.h"

KERNEL void normalize_f32(const lines* l, float* out, const float* in, const float* epsilon) {
  for (int32_t line = 0; line < l->count; ++line, in += l->length, out += l->length) {
    careful_sum sum = {0, 0};
    careful_sum squares = {0, 0};
    for (int32_t i = 0; i < l->length; ++i) add_term(&sum, in[i]);
    const float mean = sum.total / (float)l->length;
    for (int32_t i = 0; i < l->length; ++i) add_term(&squares, (in[i] - mean) * (in[i] - mean));
    const float factor = 1 / sqrtf(squares.total / (float)l->length + *epsilon);
    for (int32_t i = 0; i < l->length; ++i) out[i] = (in[i] - mean) * factor;
  }
}
