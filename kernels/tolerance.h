#pragma once

#include "kernels/trial.h"

namespace ridge {

// The limit of the error for a kernel whose output is not int8. One that keeps its sums in f16 says so in its remark,
// which its row shows. Any other rounds to f16 once, and so may be a place or two from reference.
inline double kernel_tolerance(const Problem& problem, const KernelTraits& traits) {
  if (problem.precision != Precision::f16) return kKernelTolerance;
  return traits.remark.find("f16") != std::string::npos ? kHalfTolerance : 2e-3;
}

}  // namespace ridge
