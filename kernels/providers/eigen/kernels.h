#pragma once

#include "kernels/core/kernel.h"
#include "kernels/providers/eigen/routines.h"

namespace ridge::eigen {

// Eigen packs up to 320 floats of depth for each row and column of a block; this keeps both within its stack limit.
inline constexpr Index kMaxBlockSide = 1024;

// The best build of Eigen that this CPU runs.
const Routines& routines();

// Conv, Gemm and MatMul through Eigen's GEMM.
KernelPtr prepare_gemm(const Request& request);
KernelPtr prepare_matmul(const MatMul& matmul, const Request& request);

// Depthwise convolution and pooling as array expressions.
KernelPtr prepare_depthwise(const Conv& conv, const Request& request);
KernelPtr prepare_pool(const Pool& pool, const Request& request);

inline void activate(const Activation& activation, const Matrix& result) {
  if (activation.kind == Activation::clamp) routines().clamp(activation.a, activation.b, result);
}

}  // namespace ridge::eigen
