#pragma once

#include <cmath>

#include "kernels/core/kernel.h"
#include "support/numeric/distance.h"

namespace ridge {

inline constexpr double kKernelTolerance = 1e-4;
inline constexpr double kHalfTolerance = 2e-2;  // for a kernel or a network in f16

// The limit of the error for a kernel whose output is not int8. One that keeps its sums in f16 says so in its remark,
// which its row shows. Any other rounds to f16 once, and so may be a place or two from reference.
inline double kernel_tolerance(const Problem& problem, const KernelTraits& traits) {
  if (problem.precision != Precision::f16) return kKernelTolerance;
  return traits.remark.find("f16") != std::string::npos ? kHalfTolerance : 2e-3;
}

// How many steps of an int8 encoding two tensors are apart, at most.
inline double steps_apart(const Tensor& actual, const Tensor& expected, const Encoding& encoding) {
  return std::round(distance_between(actual.values, expected.values).max_absolute / encoding.scale);
}

}  // namespace ridge
