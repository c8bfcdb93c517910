#include "convolution.h"

#define DEPTHWISE_LANES 16

// `count` channels of one pixel.
INLINED void depthwise_lanes(const convolution* c, const patch* at, int32_t count, float* out, const float* in,
                             const float* residual, const float* weights) {
  const bounds limits = c->limits;
  float acc[DEPTHWISE_LANES];
  ROLLED for (int32_t j = 0; j < count; ++j) acc[j] = weights[j];
  if (residual != NULL) {
    ROLLED for (int32_t j = 0; j < count; ++j) acc[j] += residual[j];
  }
  for (int32_t ky = at->rows.begin; ky < at->rows.end; ++ky) {
    for (int32_t kx = at->columns.begin; kx < at->columns.end; ++kx) {
      const float* pixel = in + tap_offset(&c->w, at, ky, kx);
      const float* taps = weights + (ptrdiff_t)(1 + ky * c->w.across.kernel + kx) * c->groups;
      ROLLED for (int32_t j = 0; j < count; ++j) acc[j] += pixel[j] * taps[j];
    }
  }
  ROLLED for (int32_t j = 0; j < count; ++j) out[j] = clamped(acc[j], limits.low, limits.high);
}

// The weights are the bias of every channel, then each tap of every channel. `residual` may be null.
KERNEL void depthwise_f32(const convolution* c, float* out, const float* in, const float* residual,
                          const float* weights) {
  for (int32_t pixel = 0, pixels = count_pixels(&c->w); pixel < pixels; ++pixel) {
    patch at;
    find_patch(&c->w, pixel, &at);
    for (int32_t channel = 0; channel < c->groups; channel += DEPTHWISE_LANES) {
      float* target = out + (ptrdiff_t)pixel * c->w.out_step + channel;
      const float* added = residual == NULL ? NULL : residual + (ptrdiff_t)pixel * c->residual_step + channel;
      if (c->groups - channel >= DEPTHWISE_LANES) {
        depthwise_lanes(c, &at, DEPTHWISE_LANES, target, in + channel, added, weights + channel);
      } else {
        depthwise_lanes(c, &at, c->groups - channel, target, in + channel, added, weights + channel);
      }
    }
  }
}
