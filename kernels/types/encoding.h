#pragma once

#include <string>
#include <vector>

#include "kernels/types/layout.h"

namespace ridge {

// How a quantised model stores a tensor: value = scale * (stored - zero point).
struct Quantization {
  // One of each for the tensor or, for weights, one for each output channel.
  std::vector<float> scales;
  std::vector<Index> zero_points;
  Index lowest = -128;  // the stored integers
  Index highest = 127;

  bool operator==(const Quantization&) const = default;

  float scale(Index channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  Index zero_point(Index channel) const { return zero_points[zero_points.size() == 1 ? 0 : channel]; }
  // Whether it is int8 or uint8, with zero points within its range.
  bool fits_a_byte() const;
  // The same values as int8, or as uint8.
  Quantization as_signed() const;
  Quantization as_unsigned() const;
};

// How the values of a tensor lie in memory while a plan runs. Bytes are always signed.
struct Encoding {
  Precision precision = Precision::f32;
  float scale = 1;  // these four are for int8
  int zero = 0;
  int lowest = -128;
  int highest = 127;

  // `quantization` must have one scale, and fit a byte.
  static Encoding of(const Quantization& quantization);
  bool operator==(const Encoding&) const = default;

  Index bytes() const { return element_bytes(precision); }
  // Quantises a value: it rounds to nearest with ties to even, and a NaN becomes the lowest.
  int step_of(float value) const;
  void encode(float value, void* data, Index position) const;
  float decode(const void* data, Index position) const;
  // The value after it is encoded and decoded again.
  float rounded(float value) const;
  std::string text() const;
};

}  // namespace ridge
