#include "kernels/providers/simd/quantized/outputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/core/integer.h"

namespace ridge::simd {

Index paired_channel(Index panel_lanes, Index lane) {
  const Index lanes = vector_lanes();
  if (panel_lanes == lanes) return lane;
  const Index run = std::min(lanes, kPairedRun);
  return (lane % lanes / run * 2 + lane / lanes) * run + lane % run;
}

Outputs Outputs::from_row(Index row) const {
  Outputs later = *this;
  later.data = static_cast<std::byte*>(data) + row * stride * stored_size(type);
  if (residual != nullptr) {
    later.residual = static_cast<const std::byte*>(residual) + row * residual_stride * stored_size(type);
  }
  return later;
}

OutputConstants::OutputConstants(const Request& request, std::span<const Panel> panels, Index padded_to)
    : compensation_(panels.back().packed_column + 2 * vector_lanes()),
      multipliers_(compensation_.size()),
      offsets_(compensation_.size()),
      filter_sums_(compensation_.size()),
      row_length_(std::holds_alternative<Gemm>(request.problem.op) ? request.problem.output.back() : 0),
      residual_(request.problem.basic_epilogue().residual) {
  const Problem& problem = request.problem;
  fixed_.type = problem.output_encoding().type;
  if (is_16_bit(problem.precision)) {
    const Activation& activation = problem.basic_epilogue().activation;
    fixed_.low = activation.kind == Activation::clamp ? activation.a : -Activation::kUnbounded;
    fixed_.high = activation.kind == Activation::clamp ? activation.b : Activation::kUnbounded;
    const std::vector<float> bias = request.parameters.bias_values();
    for (const Panel& panel : panels) std::copy_n(&bias[panel.column], panel.width, &offsets_[panel.packed_column]);
    return;
  }
  const Requantization rule(problem, request.parameters);
  fixed_.low = rule.low;
  fixed_.high = rule.high;
  if (fixed_.type == DataType::qint8) {
    fixed_.lowest = static_cast<std::int8_t>(rule.low);
    fixed_.highest = static_cast<std::int8_t>(rule.high);
    fixed_.can_clamp_last = std::ranges::all_of(rule.multipliers, [](float x) { return std::abs(x) <= 0.5F; }) &&
                            std::ranges::all_of(rule.offsets, [](float x) { return std::abs(x) <= 0x1p29F; });
  }
  for (const Panel& panel : panels) {
    for (Index lane = 0, lanes = round_up(panel.width, padded_to); lane < lanes; ++lane) {
      const Index channel = paired_channel(lanes, lane);
      if (channel >= panel.width) continue;
      multipliers_[panel.packed_column + lane] = rule.multipliers[panel.column + channel];
      offsets_[panel.packed_column + lane] = rule.offsets[panel.column + channel];
    }
  }
  requested_multipliers_ = multipliers_;
}

void OutputConstants::set_compensation(Index packed_column, std::span<const std::int16_t> filter, int input_zero) {
  filter_sums_[packed_column] = std::reduce(filter.begin(), filter.end(), 0, std::plus<int>());
  compensation_[packed_column] = -input_zero * filter_sums_[packed_column];
}

void OutputConstants::set_input(float scale, int input_zero) {
  std::ranges::transform(filter_sums_, compensation_.begin(), [=](std::int32_t sum) { return -input_zero * sum; });
  std::ranges::transform(requested_multipliers_, multipliers_.begin(), [=](float factor) { return scale * factor; });
}

Outputs OutputConstants::bind(const Binding& buffers) const {
  const auto stride_of = [&](const Buffer& buffer) { return row_length_ > 0 ? row_length_ : buffer.pixel_stride; };
  Outputs bound = fixed_;
  bound.compensation = compensation_.data();
  bound.multipliers = multipliers_.data();
  bound.offsets = offsets_.data();
  bound.data = buffers.output.data;
  bound.stride = stride_of(buffers.output);
  bound.residual = residual_ ? buffers.inputs[1].data : nullptr;
  bound.residual_stride = stride_of(buffers.inputs.back());
  return bound;
}

}  // namespace ridge::simd
