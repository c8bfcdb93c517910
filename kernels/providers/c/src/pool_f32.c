#include "pooling.h"

KERNEL void pool_f32(const pooling* p, float* out, const float* in) {
  const int32_t channels = p->channels;
  for (int32_t pixel = 0, pixels = count_pixels(&p->w); pixel < pixels; ++pixel) {
    patch at;
    find_patch(&p->w, pixel, &at);
    float* target = out + (ptrdiff_t)pixel * p->w.out_step;
    for (int32_t j = 0; j < channels; ++j) target[j] = p->average ? 0 : -INFINITY;
    for (int32_t ky = at.rows.begin; ky < at.rows.end; ++ky) {
      for (int32_t kx = at.columns.begin; kx < at.columns.end; ++kx) {
        const float* values = in + tap_offset(&p->w, &at, ky, kx);
        if (p->average) {
          for (int32_t j = 0; j < channels; ++j) target[j] += values[j];
        } else {
          for (int32_t j = 0; j < channels; ++j) target[j] = values[j] > target[j] ? values[j] : target[j];
        }
      }
    }
    if (!p->average) continue;
    const float divisor = divisor_of(p, &at);
    for (int32_t j = 0; j < channels; ++j) target[j] /= divisor;
  }
}
