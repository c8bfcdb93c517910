#pragma once

#include <string>
#include <vector>

#include "support/numeric/tensor.h"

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

// How the elements of a tensor lie in memory while a plan runs. Quantised bytes are always signed.
struct Encoding {
  DataType type = DataType::f32;
  float scale = 1;  // these four are for qint8
  int zero = 0;
  int lowest = -128;
  int highest = 127;

  // `quantization` must have one scale, and fit a byte.
  static Encoding of(const Quantization& quantization);
  bool operator==(const Encoding&) const = default;

  bool is_quantized() const { return type == DataType::qint8; }
  Index bytes() const { return stored_size(type); }
  // Quantises a value: it rounds to nearest with ties to even, and a NaN becomes the lowest.
  int step_of(float value) const;
  // These three go through f32, and so are not exact for large integers.
  void encode(float value, void* data, Index position) const;
  float decode(const void* data, Index position) const;
  float rounded(float value) const;  // encoded, and decoded again
  std::string text() const;
};

}  // namespace ridge
