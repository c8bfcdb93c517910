#pragma once

#include "kernels/core/kernel.h"
#include "kernels/providers/eigen/routines.h"

namespace ridge::eigen {

// The best build of Eigen that this CPU runs.
const Routines& routines();

// Conv and Gemm through Eigen's GEMM.
KernelPtr prepare_gemm(const Request& request);

// Depthwise convolution and pooling as array expressions.
KernelPtr prepare_depthwise(const Conv& conv, const Request& request);
KernelPtr prepare_pool(const Pool& pool, const Request& request);

inline void activate(const Activation& activation, const Matrix& result) {
  if (activation.kind == Activation::clamp) routines().clamp(activation.a, activation.b, result);
}

}  // namespace ridge::eigen
