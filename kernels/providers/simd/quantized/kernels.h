#pragma once

#include "kernels/core/f32_fallback.h"

// simd's low-precision kernels, for int8 and f16. Those for int8 compute exactly what kernels/core/integer.h says.
namespace ridge::simd::quantized {

inline constexpr const char* kDotProducts = "dot products";

KernelPtr prepare_reencoding(const Request& request);  // also a clamp between any two encodings
KernelPtr prepare_addition(const Request& request);
KernelPtr prepare_pool(const Request& request);
KernelPtr prepare_depthwise(const Request& request);
KernelPtr prepare_direct(const Request& request);  // Conv and Gemm, in int8 or f16
// Null where Winograd does not apply, would not be exact, or is neither asked for nor quicker.
KernelPtr try_winograd(const Request& request);

}  // namespace ridge::simd::quantized
