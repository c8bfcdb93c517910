#include "convolution.h"
#include "integers.h"

#define DEPTHWISE_INT8_LANES 32

// The weights are [height, width, channels]. `weight_zeros` has their zero points, or is null if all are 0.
KERNEL EXACT void depthwise_int8(const convolution* c, void* out, const int8_t* in, const int8_t* weights,
                                 const int8_t* weight_zeros, const scaling* rules) {
  const window* w = &c->w;
  const int32_t input_zero = c->input_zero;
  for (int32_t pixel = 0, pixels = count_pixels(w); pixel < pixels; ++pixel) {
    patch at;
    find_patch(w, pixel, &at);
    for (int32_t first = 0; first < c->groups; first += DEPTHWISE_INT8_LANES) {
      const int32_t count = lesser(DEPTHWISE_INT8_LANES, c->groups - first);
      int32_t acc[DEPTHWISE_INT8_LANES] = {0};
      for (int32_t ky = at.rows.begin; ky < at.rows.end; ++ky) {
        for (int32_t kx = at.columns.begin; kx < at.columns.end; ++kx) {
          const int8_t* values = in + tap_offset(w, &at, ky, kx) + first;
          const int8_t* taps = weights + (ptrdiff_t)(ky * w->across.kernel + kx) * c->groups + first;
          for (int32_t j = 0; j < count; ++j) {
            acc[j] += (values[j] - input_zero) * (taps[j] - (weight_zeros == NULL ? 0 : weight_zeros[first + j]));
          }
        }
      }
      for (int32_t j = 0; j < count; ++j) {
        const float result = scaled((float)acc[j], &rules[first + j], &c->limits);
        store_result(out, (ptrdiff_t)pixel * w->out_step + first + j, result, c->real_output);
      }
    }
  }
}
