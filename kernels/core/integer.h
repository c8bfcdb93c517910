#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/problem.h"

// What an int8 kernel computes. Accumulators are exact integers, requantised in f32 with no fused multiply-add:
//
//   Conv, Gemm    sum((x - x's zero) * (w - w's zero)) * multiplier + offset
//   average       sum(x - x's zero) / divisor * multiplier + offset
//   add           x * multiplier + y * second multiplier + offset
//
// The result is clamped to [`low`, `high`] and, for an int8 output, rounded to nearest with ties to even. Any other
// problem with int8 tensors means its f32 operator on the dequantised values; see f32_fallback.h. A "step" is one unit
// of a quantised value.
namespace ridge {

// The most products of two bytes, less their zero points, that are sure to fit a 32-bit accumulator.
inline constexpr Index kMaxIntegerDepth = 33025;

// Whether the problem is one of the three above.
bool is_integer(const Problem& problem, const Parameters& parameters);

struct Requantization {
  Requantization(const Problem& problem, const Parameters& parameters);

  // For each output channel of a Conv or a Gemm, for each input of an addition, or one for an average.
  std::vector<float> multipliers;
  std::vector<float> offsets;  // for each output channel, or one
  float low;
  float high;
};

// Fills `steps` with the quantised weights, less their zero points, of whole filters from output channel `first` on.
void read_quantized_weights(const Parameters& parameters, Index first, std::span<std::int16_t> steps);

// Quantises real values, with the scales along `axis`. A uint8 result has its bits in an int8.
std::vector<std::int8_t> stored_bytes(const Constant& values, const Quantization& quantization, std::size_t axis);

std::vector<float> channel_scales(const Quantization& quantization, Index channels);

// Whether every zero point of the weights is 0 as int8, which most libraries and file formats demand.
bool has_symmetric_weights(const Parameters& parameters);

// The bias as int32, with a scale of the input's times each channel's, as libraries and files hold it.
struct IntegerBias {
  IntegerBias(const Parameters& parameters, float input_scale);

  std::vector<std::int32_t> steps;
  std::vector<float> scales;
};

// Quantises the weights symmetrically, with a scale for each output channel. The scales are kept large enough for an
// IntegerBias with this input scale not to overflow.
Parameters with_integer_weights(Parameters parameters, float input_scale, int bits = 8);

// The same for weights that are already quantised. They stay as they are if they are symmetric and fit in `bits`.
Parameters with_weights_within(const Parameters& parameters, float input_scale, int bits);

}  // namespace ridge
