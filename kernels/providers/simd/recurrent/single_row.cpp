#include "kernels/providers/simd/recurrent/single_row.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/recurrent/single_row.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

template <int kVectors = kLargeTile.vectors>
HWY_INLINE void multiply_panel(const float* input, const float* weights, Index depth, const float* bias, float* output,
                               Index width) {
  if constexpr (kVectors > 1) {
    if (width <= (kVectors - 1) * kLanes)
      return multiply_panel<kVectors - 1>(input, weights, depth, bias, output, width);
  }
  constexpr int kSets = 4;  // of accumulators, which hide the latency of FMA
  const float* const rows[1] = {input};
  Vector sums[kSets][1][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kSets * kVectors; ++i) {
    sums[i / kVectors][0][i % kVectors] = i < kVectors ? Whole().load(bias + i * kLanes) : splat(0);
  }
  Index k = 0;
  for (; k + kSets <= depth; k += kSets, weights += kLanes * kSets * kVectors) {
    accumulate_steps<kSets>(rows, k, weights, sums);
  }
  for (; k < depth; ++k, weights += kVectors * kLanes) accumulate(rows, k, weights, sums[0]);
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Part access{v + 1 < kVectors ? kLanes : width - v * kLanes};
    access.store((sums[0][0][v] + sums[1][0][v]) + (sums[2][0][v] + sums[3][0][v]), output + v * kLanes);
  }
}

}  // namespace

void multiply_row_by_panels(const TilePass& shared, bool backwards) {
  const TilePass pass = shared;  // vector stores may alias anything, but not a local
  const float* input = pass.input + pass.tiles[0].origins[0];
  float* output = pass.output + pass.tiles[0].first_row * pass.output_stride;
  const Index first_column = pass.panels[0].packed_column;
  for (std::size_t i = 0; i < pass.panels.size(); ++i) {
    const Panel& panel = pass.panels[backwards ? pass.panels.size() - 1 - i : i];
    multiply_panel(input, pass.weights + (panel.packed_column - first_column) * pass.depth, pass.depth,
                   pass.bias + panel.packed_column, output + panel.column, panel.width);
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(multiply_row_by_panels);

void multiply_single_row(const TilePass& pass, bool backwards) {
  HWY_DYNAMIC_DISPATCH(multiply_row_by_panels)(pass, backwards);
}

}  // namespace ridge::simd
#endif
