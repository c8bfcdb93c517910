#pragma once

#include "kernels/core/f32_fallback.h"
#include "kernels/providers/simd/quantized/weighted_kernel.h"

// simd's low-precision kernels, for int8, f16 and bf16. Those for int8 compute exactly what kernels/core/integer.h
// says.
namespace ridge::simd::quantized {

inline constexpr const char* kDotProducts = "dot products";

KernelPtr prepare_reencoding(const Request& request);  // also a clamp between any two encodings
KernelPtr prepare_addition(const Request& request);
KernelPtr prepare_pool(const Request& request);
WeightedKernelPtr prepare_depthwise(const Request& request);
WeightedKernelPtr prepare_direct(const Request& request);  // Conv and Gemm, in int8, f16 or bf16
// Null where Winograd does not apply, would not be exact, or is neither asked for nor quicker.
WeightedKernelPtr try_winograd(const Request& request);

// The best of those three, for a Conv or a Gemm that is_integer.
inline WeightedKernelPtr prepare_weighted(const Request& request) {
  if (!uses_gemm(request.problem)) return prepare_depthwise(request);
  WeightedKernelPtr winograd = try_winograd(request);
  return winograd != nullptr ? std::move(winograd) : prepare_direct(request);
}

}  // namespace ridge::simd::quantized
