#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/problem.h"

// What an int8 kernel computes. Sums are exact integers, and become outputs in f32, each operation rounded by itself:
//
//   Conv, Gemm    sum((x - x's zero) * (w - w's zero)) * multiplier + offset
//   average       sum(x - x's zero) / divisor * multiplier + offset
//   add           x * multiplier + y * second multiplier + offset
//
// That is then held within `low` and `high` and, for an int8 output, rounded with halves to the even neighbour.
// Any other problem with int8 tensors means its f32 operator on the real values; see widened.h.
namespace ridge {

// The most products of two bytes, less their zero points, that are sure to sum within 32 bits.
inline constexpr Index kMaxIntegerDepth = 33025;

// Whether the problem is one of the three above.
bool is_integer(const Problem& problem, const Parameters& parameters);

struct Requantization {
  Requantization(const Problem& problem, const Parameters& parameters);

  // For each output channel of a product, for each input of an addition, or one for an average.
  std::vector<float> multipliers;
  std::vector<float> offsets;  // for each output channel, or one
  float low;
  float high;
};

// Fills `steps` with whole filters from `first` on, as stored less their zero points.
void read_weight_steps(const Parameters& parameters, Index first, std::span<std::int16_t> steps);

// The bytes that stand for real values, where the scales go along `axis`. Those of uint8 are given as their bits.
std::vector<std::int8_t> stored_bytes(const Constant& values, const Quantization& quantization, std::size_t axis);

std::vector<float> channel_scales(const Quantization& quantization, Index channels);

// Whether every weight's zero point is that of int8, as libraries and files mostly demand.
bool has_symmetric_weights(const Parameters& parameters);

// The bias in steps of the input's scale times each channel's, as libraries and files hold it.
struct IntegerBias {
  IntegerBias(const Parameters& parameters, float input_scale);

  std::vector<std::int32_t> steps;
  std::vector<float> scales;
};

// Rounds the weights to whole steps about zero, with a scale for each output channel. Given the scale of the input, it
// keeps the steps coarse enough for an IntegerBias.
Parameters with_integer_weights(Parameters parameters, float input_scale, int bits = 8);

// The same for weights that are integers already, unless they lie about zero within these bits.
Parameters with_weights_within(const Parameters& parameters, float input_scale, int bits);

}  // namespace ridge
