#pragma once

#include "support/numeric/tensor.h"

namespace ridge::simd {

// What normalises some values: y = (x - mean) * factor.
struct Standardisation {
  float mean;
  float factor;
};

// Of adjacent floats. Without `centres`, the mean is taken as 0, as in an RMS norm.
Standardisation measure_line(const float* line, Index length, float epsilon, bool centres = true);

}  // namespace ridge::simd
