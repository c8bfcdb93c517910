#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/simd/gemm/tile.h"

// The epilogue in low precision: how the accumulators of a GEMM or a depthwise convolution become outputs.
namespace ridge::simd {

// x86 packs and unpacks within 128 bits, so two vectors of accumulators hold channels in alternating runs of four.
inline constexpr Index kPairedRun = 4;

// Which of a panel's channels is in one of its lanes. Only a panel of two vectors has them out of order.
Index paired_channel(Index panel_lanes, Index lane);

struct Outputs {
  // The accumulators' initial values, which cancel the input's zero point. It and the next two are by packed column.
  const std::int32_t* compensation;
  const float* multipliers;
  const float* offsets;
  float low;  // the bounds that outputs are clamped to
  float high;
  std::int8_t lowest;  // the same two, for int8
  std::int8_t highest;
  // The outputs are int8 and no scaled accumulator can overflow int32, so they may be clamped after packing.
  bool can_clamp_last;
  DataType type;
  void* data;
  Index stride;          // from a pixel to the next, in elements
  const void* residual;  // for f16 and bf16; null for none
  Index residual_stride;

  Outputs from_row(Index row) const;
};

// The constants of an Outputs, in the order of some panels' lanes.
class OutputConstants {
 public:
  // A panel's lanes are its width, padded to a multiple of `padded_to`.
  OutputConstants(const Request& request, std::span<const Panel> panels, Index padded_to);

  // Kernels multiply inputs as they are stored, so each accumulator starts at -input_zero * sum(filter).
  void set_compensation(Index packed_column, std::span<const std::int16_t> filter, int input_zero);
  // Replaces the input's zero point and its scale, which must have been 1 in the request. Bound Outputs follow.
  void set_input(float scale, int input_zero);
  Outputs bind(const Binding& buffers) const;

 private:
  std::vector<std::int32_t> compensation_;
  std::vector<float> multipliers_;
  std::vector<float> offsets_;
  std::vector<std::int32_t> filter_sums_;
  std::vector<float> requested_multipliers_;
  Outputs fixed_{};
  Index row_length_;  // of a Gemm, or else 0
  bool residual_;
};

}  // namespace ridge::simd
