#pragma once

#include <vector>

#include "kernels/providers/simd/gemm/panels.h"
#include "support/system/memory.h"

// GEMM for rows that are evenly spaced and weights that stay in L2, as in a network's early layers. Over so few
// channels, the tables of row pointers and segments in tile.h would cost as much as the arithmetic.
namespace ridge::simd {

// A layer's weights and bias, packed in panels whose width is derived from the registers.
//
// Where the output channels fill their vectors badly, such as 24 in vectors of 16, the weights are paired: each channel
// takes two neighbouring lanes, one for the even steps of the depth and one for the odd. A step broadcasts two inputs,
// and the lanes are added at the end. So channels come in half vectors.
struct DenseWeights {
  // The filters' depth is in the order of their file. `may_pair` is for inputs that lie side by side.
  DenseWeights(const Parameters& parameters, Index groups, bool may_pair);

  ByteSpan bytes() const {
    return {packed.bytes(), static_cast<std::size_t>(steps * panels.packed_columns * kFloatBytes)};
  }

  bool paired;
  Index steps;    // of the depth: half of it, if paired
  Panels panels;  // their columns and widths count lanes, so they are doubled if paired
  AlignedMemory packed;
  std::vector<float> bias;  // by packed column
};

struct DensePass {
  const DenseWeights& weights;
  Index rows;
  const float* input;
  Index input_stride;
  const std::int32_t* offsets;  // of each step of the depth from a row's start, or null if they lie side by side
  const float* addend;          // a residual, or null
  Index addend_stride;
  float* output;
  Index output_stride;
  Activation activation;
  ByteSpan ahead;         // to prefetch, in place of the input
  bool prefetches_input;  // these two are for tensors that are not in L2
  bool prefetches_output;
};

void multiply_dense(const DensePass& pass);

}  // namespace ridge::simd
