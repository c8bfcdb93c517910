#pragma once

#include "kernels/core/problem.h"

namespace ridge {

// A problem with its data. One case serves both checking and timing.
struct KernelCase {
  Problem problem;
  Parameters parameters;
  std::vector<Tensor> inputs;
};

// Seeded inputs, and weights that keep the output near unit size. They are rounded to the problem's precision, and
// int8 weights to `weight_bits`. Integers are small and large in turn. Indices are valid, and given as a constant too.
KernelCase seeded_case(const Problem& problem, bool with_bias, int weight_bits = 8);

}  // namespace ridge
