#pragma once

#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/winograd/geometry.h"
#include "kernels/types/constant.h"
#include "support/system/memory.h"

namespace ridge::simd {

// Transforms a convolution's weights, and lays them out by point, then panel, then input channel.
AlignedMemory transform_filters(const WinogradGeometry& geometry, const Window& window, const Constant& weights,
                                const Panels& panels);

}  // namespace ridge::simd
