#pragma once

#include "kernels/core/loops.h"
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/conv/algorithms.h"
#include "kernels/providers/simd/depthwise/depthwise.h"

namespace ridge::simd {

// For a problem whose tensors are all f32. A program that names only the operators it needs links only their kernels.
template <class Operator>
KernelPtr prepare_f32(const Request& request) {
  if constexpr (AnyOf<Operator, Conv, Gemm>) {
    return uses_gemm(request.problem) ? prepare_conv(request) : prepare_depthwise(request);
  } else if constexpr (requires(Operator op) { prepare(op, request); }) {
    return prepare(std::get<Operator>(request.problem.op), request);
  } else if constexpr (MovesValues<Operator>) {
    return prepare_movement(request);
  } else {
    decline_operator(request.problem);
  }
}

// For a problem with tensors of any types.
KernelPtr prepare_any(const Request& request);

}  // namespace ridge::simd
