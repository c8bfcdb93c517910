#include "convolution.h"
#include "integers.h"

// An input is read once for this many filters.
#define FILTERS_AT_ONCE 4

// The weights are [outputs, height, width, inputs]. `weight_zeros` has their zero points, or is null if all are 0.
KERNEL EXACT void conv_int8(const convolution* c, void* out, const int8_t* in, const int8_t* weights,
                            const int8_t* weight_zeros, const scaling* rules) {
  const window* w = &c->w;
  const ptrdiff_t depth = (ptrdiff_t)w->down.kernel * w->across.kernel * c->inputs;
  const int taps_adjoin = w->across.dilation == 1 && w->in_step == c->inputs;
  const int16_t input_zero = (int16_t)c->input_zero;
  for (int32_t pixel = 0, pixels = count_pixels(w); pixel < pixels; ++pixel) {
    patch at;
    find_patch(w, pixel, &at);
    const int32_t run = taps_adjoin ? at.columns.end - at.columns.begin : 1;
    for (int32_t group = 0; group < c->groups; ++group) {
      const int32_t end = (group + 1) * c->outputs;
      for (int32_t first = group * c->outputs; first < end; first += FILTERS_AT_ONCE) {
        const int8_t* filters[FILTERS_AT_ONCE];
        int16_t zeros[FILTERS_AT_ONCE];
        int32_t acc[FILTERS_AT_ONCE] = {0};
        UNROLLED for (int f = 0; f < FILTERS_AT_ONCE; ++f) {
          const int32_t channel = lesser(first + f, end - 1);
          filters[f] = weights + channel * depth;
          zeros[f] = weight_zeros == NULL ? 0 : weight_zeros[channel];
        }
        for (int32_t ky = at.rows.begin; ky < at.rows.end; ++ky) {
          for (int32_t kx = at.columns.begin; kx < at.columns.end; kx += run) {
            const int8_t* values = in + tap_offset(w, &at, ky, kx) + group * c->inputs;
            const ptrdiff_t tap = (ptrdiff_t)(ky * w->across.kernel + kx) * c->inputs;
            for (int32_t k = 0; k < run * c->inputs; ++k) {
              const int16_t value = (int16_t)(values[k] - input_zero);
              UNROLLED for (int f = 0; f < FILTERS_AT_ONCE; ++f) {
                acc[f] += value * (int16_t)(filters[f][tap + k] - zeros[f]);
              }
            }
          }
        }
        for (int32_t f = 0; f < lesser(FILTERS_AT_ONCE, end - first); ++f) {
          const float result = scaled((float)acc[f], &rules[first + f], &c->limits);
          store_result(out, (ptrdiff_t)pixel * w->out_step + first + f, result, c->real_output);
        }
      }
    }
  }
}
