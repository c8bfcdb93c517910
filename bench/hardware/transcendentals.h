#pragma once

#include <map>
#include <string>

#include "kernels/core/problem.h"

// An exponential or a GELU takes many instructions for each value, so the peak of multiply-adds does not bound it.
namespace ridge {

using Transcendentals =
    std::map<std::string, Index>;  // the values to compute, by function, such as "gelu" or "softmax"

// In the operator and its epilogue. A layer in int8 has none, since it can look them up in a table.
Transcendentals count_transcendentals(const Problem& problem);

// How many values a second simd's kernel for the function computes on one core, with its data in L1.
double measure_transcendental_rate(const std::string& function);

}  // namespace ridge
