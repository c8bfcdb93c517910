#pragma once

#include "kernels/core/kernel.h"

namespace ridge::simd {

inline constexpr Index kMostDepthwiseRows = 1024;  // of a window

// Depthwise convolution in f32.
KernelPtr prepare_depthwise(const Request& request);

}  // namespace ridge::simd
