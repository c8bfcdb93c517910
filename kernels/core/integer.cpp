#include "kernels/core/integer.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace ridge {
namespace {

// Adding this rounds a smaller number, as no bits are left for a fraction. Unlike nearbyint, it vectorises on any CPU.
constexpr float kRounder = 0x1.8p23F;

// A NaN becomes `low`.
float nearest_step(float value, float scale, float low, float high) {
  return std::min(high, std::max(low, value / scale + kRounder - kRounder));
}

}  // namespace

bool is_integer(const Problem& problem, const Parameters& parameters) {
  constexpr Index kMostTaps = 1 << 16;  // so that their sum is exact in f32
  const Activation::Kind activation = problem.basic_epilogue().activation.kind;
  if (problem.epilogue.size() > (activation == Activation::clamp ? 1U : 0U)) return false;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!problem.input_encoding(i).is_quantized()) return false;
  }
  if (std::holds_alternative<Conv>(problem.op) || std::holds_alternative<Gemm>(problem.op)) {
    const Constant& weights = parameters.weights.value();
    return parameters.quantization && parameters.quantization->fits_a_byte() &&
           weights.size() / weights.shape()[0] <= kMaxIntegerDepth;
  }
  if (!problem.output_encoding().is_quantized()) return false;
  if (const auto* pool = std::get_if<Pool>(&problem.op)) {
    return pool->kind == Pool::average && pool->window[0].kernel * pool->window[1].kernel <= kMostTaps;
  }
  const auto* binary = std::get_if<Binary>(&problem.op);
  return binary != nullptr && binary->kind == Binary::add && problem.inputs[0] == problem.inputs[1];
}

Requantization::Requantization(const Problem& problem, const Parameters& parameters) {
  const Encoding input = problem.input_encoding(0);
  const Encoding output = problem.output_encoding();
  const auto in_steps = [&](double real) { return static_cast<float>(real / output.scale); };
  const auto zero = static_cast<float>(output.zero);
  if (parameters.weights) {
    for (const float bias : parameters.bias_values()) {
      const double weight_scale = parameters.quantization.value().scale(std::ssize(offsets));
      multipliers.push_back(in_steps(input.scale * weight_scale));
      offsets.push_back(in_steps(bias) + zero);
    }
  } else if (problem.inputs.size() == 2) {
    const Encoding second = problem.input_encoding(1);
    multipliers = {in_steps(input.scale), in_steps(second.scale)};
    offsets = {zero - in_steps(double{input.scale} * input.zero + double{second.scale} * second.zero)};
  } else {
    multipliers = {in_steps(input.scale)};
    offsets = {zero};
  }
  const Activation& activation = problem.basic_epilogue().activation;
  low = activation.kind == Activation::clamp ? activation.a : -Activation::kUnbounded;
  high = activation.kind == Activation::clamp ? activation.b : Activation::kUnbounded;
  if (output.is_quantized()) {
    low = static_cast<float>(output.step_of(low));
    high = static_cast<float>(output.step_of(high));
  }
}

void read_quantized_weights(const Parameters& parameters, Index first, std::span<std::int16_t> steps) {
  const Constant& weights = parameters.weights.value();
  const Quantization& quantization = parameters.quantization.value();
  std::vector<float> filter(weights.size() / weights.shape()[0]);
  for (Index channel = first; !steps.empty(); ++channel, steps = steps.subspan(filter.size())) {
    weights.read(channel * std::ssize(filter), filter);
    const float scale = quantization.scale(channel);
    const auto low = static_cast<float>(quantization.lowest - quantization.zero_point(channel));
    const auto high = static_cast<float>(quantization.highest - quantization.zero_point(channel));
    std::ranges::transform(filter, steps.begin(), [=](float weight) {
      return static_cast<std::int16_t>(nearest_step(weight, scale, low, high));
    });
  }
}

std::vector<std::int8_t> stored_bytes(const Constant& values, const Quantization& quantization, std::size_t axis) {
  std::vector<std::int8_t> bytes(values.size());
  const Index run = dense_strides(values.shape())[axis];
  const Index channels = values.shape()[axis];
  std::vector<float> piece(run);
  for (Index i = 0; i < values.size() / run; ++i) {
    values.read(i * run, piece);
    const float scale = quantization.scale(i % channels);
    const auto zero = static_cast<int>(quantization.zero_point(i % channels));
    const auto low = static_cast<float>(quantization.lowest - zero);
    const auto high = static_cast<float>(quantization.highest - zero);
    std::ranges::transform(piece, bytes.begin() + i * run, [=](float value) {
      return static_cast<std::int8_t>(static_cast<int>(nearest_step(value, scale, low, high)) + zero);
    });
  }
  return bytes;
}

std::vector<float> channel_scales(const Quantization& quantization, Index channels) {
  return quantization.scales.size() == 1 ? std::vector(channels, quantization.scales[0]) : quantization.scales;
}

bool has_symmetric_weights(const Parameters& parameters) {
  return std::ranges::all_of(parameters.quantization.value().as_signed().zero_points,
                             [](Index zero) { return zero == 0; });
}

IntegerBias::IntegerBias(const Parameters& parameters, float input_scale) {
  for (const double bias : parameters.bias_values()) {
    scales.push_back(input_scale * parameters.quantization.value().scale(std::ssize(steps)));
    steps.push_back(
        static_cast<std::int32_t>(std::clamp<double>(std::nearbyint(bias / scales.back()), -INT32_MAX, INT32_MAX)));
  }
}

Parameters with_integer_weights(Parameters parameters, float input_scale, int bits) {
  constexpr float kMostBiasSteps = 0x1p29F;
  const Constant real = parameters.weights.value();
  const Index most = (Index{1} << (bits - 1)) - 1;
  const auto limit = static_cast<float>(most);
  const Index depth = real.size() / real.shape()[0];
  std::vector<float> scales;
  std::vector<float> filter(depth);
  for (const float bias : parameters.bias_values()) {
    real.read(std::ssize(scales) * depth, filter);
    float largest = 0;
    for (const float weight : filter) largest = std::max(largest, std::abs(weight));
    const float scale = std::max(largest / limit, std::abs(bias) / input_scale / kMostBiasSteps);
    scales.push_back(std::max(scale, std::sqrt(FLT_MIN)));
  }
  parameters.weights = Constant(real.shape(), [=](Index first, std::span<float> values) {
    real.read(first, values);
    while (!values.empty()) {
      const Index count = std::min(depth - first % depth, std::ssize(values));
      const float scale = scales[first / depth];
      for (float& value : values.first(count)) value = nearest_step(value, scale, -limit, limit) * scale;
      values = values.subspan(count);
      first += count;
    }
  });
  parameters.quantization = {scales, Shape(scales.size()), -most, most};
  return parameters;
}

Parameters with_weights_within(const Parameters& parameters, float input_scale, int bits) {
  const Quantization steps = parameters.quantization.value().as_signed();
  const bool fits = has_symmetric_weights(parameters) && std::max(steps.highest, -steps.lowest - 1) < 1 << (bits - 1);
  return fits ? parameters : with_integer_weights(parameters, input_scale, bits);
}

}  // namespace ridge
