#pragma once

#include <cmath>

#include "kernels/core/kernel.h"
#include "support/numeric/distance.h"

namespace ridge {

inline constexpr double kKernelTolerance = 1e-4;
inline constexpr double kHalfTolerance = 2e-2;  // for a kernel or a network in f16

// The tolerance for a kernel whose output is not int8. One that accumulates in f16 says so in its remark, which reports
// show. Any other rounds to f16 only once, and so may differ from reference by one or two units in the last place.
inline double kernel_tolerance(const Problem& problem, const KernelTraits& traits) {
  if (problem.precision != Precision::f16) return kKernelTolerance;
  return traits.remark.find("f16") != std::string::npos ? kHalfTolerance : 2e-3;
}

// The largest difference between two tensors, in steps of an int8 encoding.
inline double steps_apart(const Tensor& actual, const Tensor& expected, const Encoding& encoding) {
  return std::round(distance_between(actual.values, expected.values).max_absolute / encoding.scale);
}

}  // namespace ridge
