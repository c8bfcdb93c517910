#pragma once

#include "kernels/core/kernel.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// For a Conv or a Gemm.
KernelPtr prepare_direct(const Request& request, TileShape tile, BlockSize size);

}  // namespace ridge::simd
