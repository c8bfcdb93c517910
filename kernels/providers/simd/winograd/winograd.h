#pragma once

#include "kernels/core/kernel.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/winograd/geometry.h"

namespace ridge::simd {

KernelPtr prepare_winograd(const Request& request, WinogradGeometry geometry, const std::string& name, BlockSize size);

}  // namespace ridge::simd
