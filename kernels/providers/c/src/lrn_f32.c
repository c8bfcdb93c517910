#include "window.h"

typedef struct {
  window w;
  int32_t channels, reach;
  float factor, bias, beta;
} local_response;

KERNEL void lrn_f32(const local_response* r, float* out, const float* in) {
  for (ptrdiff_t pixel = 0, pixels = count_pixels(&r->w); pixel < pixels; ++pixel) {
    const float* values = in + pixel * r->w.in_step;
    for (int32_t j = 0; j < r->channels; ++j) {
      float squares = 0;
      for (int32_t k = j - lesser(j, r->reach); k < lesser(j + r->reach + 1, r->channels); ++k) {
        squares += values[k] * values[k];
      }
      out[pixel * r->w.out_step + j] = values[j] * powf(r->bias + r->factor * squares, -r->beta);
    }
  }
}
