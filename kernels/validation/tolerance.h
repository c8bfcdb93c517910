#pragma once

#include <cmath>

#include "kernels/core/kernel.h"
#include "support/numeric/distance.h"

namespace ridge {

inline constexpr double kKernelTolerance = 1e-4;
inline constexpr double kHalfTolerance = 2e-2;  // for a kernel or a network in f16
// bf16 has 8 significant bits where f16 has 11, so its rounding errors are this many times as large.
inline constexpr double kBfloat16Coarseness = 8;
inline constexpr double kBfloat16Tolerance = kBfloat16Coarseness * kHalfTolerance;  // the most, for a network

// The tolerance for a kernel whose output is not int8. One that accumulates in f16 says so in its remark, which reports
// show. Any other rounds to 16 bits only once, and so may differ from reference by one or two units in the last place.
inline double kernel_tolerance(const Problem& problem, const KernelTraits& traits) {
  constexpr double kHalfRoundedOnce = 2e-3;
  if (problem.precision == Precision::bf16) return kBfloat16Coarseness * kHalfRoundedOnce;
  if (problem.precision != Precision::f16) return kKernelTolerance;
  return traits.remark.find("f16") != std::string::npos ? kHalfTolerance : kHalfRoundedOnce;
}

// The largest difference between two tensors, in steps of an int8 encoding.
inline double steps_apart(const Tensor& actual, const Tensor& expected, const Encoding& encoding) {
  return std::round(distance_between(actual.values, expected.values).max_absolute / encoding.scale);
}

}  // namespace ridge
