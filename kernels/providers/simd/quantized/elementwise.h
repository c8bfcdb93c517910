#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/types/encoding.h"

// The two passes over a run of floats with which dynamic int8 quantises its input.
namespace ridge::simd {

// The lowest and the highest of some values and zero.
struct Extremes {
  float low = 0;
  float high = 0;

  void include(const Extremes& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

Extremes find_extremes(const float* values, Index count);

// Stores each value as Encoding::step_of gives it.
void quantize(float* values, Index count, const Encoding& encoding, std::int8_t* to);

}  // namespace ridge::simd
