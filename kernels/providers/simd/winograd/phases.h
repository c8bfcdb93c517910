#pragma once

#include "kernels/core/kernel.h"

namespace ridge::simd {

// Space-to-depth with padding. It moves the phases of a window's stride into the channels: channel c of the padded
// image's pixel (y * stride + i, x * stride + j) becomes channel (i * stride + j) * channels + c of pixel (y, x).
struct Phases {
  Window window;
  ImageShape image;
  Layout layout;        // the image's: channels-first or channels-last
  ImageShape gathered;  // dense, and channels-last

  // `lines` are the rows of all the gathered images, end to end.
  void gather(const Buffer& source, Range lines, float* target) const;
};

}  // namespace ridge::simd
