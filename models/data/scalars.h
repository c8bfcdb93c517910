#pragma once

#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/elementwise/compare.h"

// Operators on single real numbers, for reasoning about a graph without running it.
namespace ridge {

double scalar_result(const Binary& binary, double x, double y);
// 1 where it holds, and otherwise 0.
double scalar_result(const Compare& compare, double x, double y);

}  // namespace ridge
