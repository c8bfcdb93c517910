#pragma once

#include "kernels/core/kernel.h"
#include "support/system/memory.h"

namespace ridge::simd {

inline constexpr Index kPlaneWidth = kCacheLine / kFloatBytes;
inline constexpr int kBlockPixels = 7;     // their accumulators, seven taps and an input fit in sixteen registers
inline constexpr Index kRingPixels = 512;  // the capacity of the ring buffer of input rows
inline constexpr Index kMostRingRows = 16;

// One plane of one image: up to kPlaneWidth channels of all its pixels.
struct PlaneTask {
  Window window;
  ImageShape in;
  ImageShape out;
  const float* input;
  Index input_stride;
  float* output;
  Index output_stride;
  Index channels;
  const float* packed;
  Activation activation;
};

// The pixels in a row of the ring buffer. It has room for the padding, and for a last block that is computed whole.
inline Index ring_width(const Slide& across, const ImageShape& in, const ImageShape& out) {
  return std::max(across.source(round_up(out.width, kBlockPixels) - 1, across.kernel), in.width) + across.pad_before;
}

bool fits_depthwise_planes(const Conv& conv, const Problem& problem);
KernelPtr prepare_depthwise_planes(const Conv& conv, const Request& request);

}  // namespace ridge::simd
