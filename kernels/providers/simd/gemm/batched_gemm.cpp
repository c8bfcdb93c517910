// The transformed weights are large and each is used by few rows. So they are streamed from memory once, prefetched at
// an even pace, while the input rows stay in cache.
#include "kernels/providers/simd/gemm/batched_gemm.h"

#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/gemm/batched_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 4;
constexpr Index kLeastLead = 1024;  // the least prefetch distance, in floats

// A column of register tiles, which all use one panel of weights.
struct Column {
  const float* input;
  const float* weights;
  float* output;
  Index row_step;
  Index depth;
  Index next_input;  // the offset of the next point's input that this panel prefetches
};

template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(Column& column, Prefetcher& prefetcher) {
  constexpr Index kWidth = kVectors * kLanes;
  const float* rows[kRows];
  Vector set[1][kRows][kVectors];
  auto& accumulators = set[0];
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, column.input = opaque(column.input + column.row_step)) {
    rows[r] = column.input;
    __builtin_prefetch(rows[r] + column.next_input);
    RIDGE_UNROLL
    for (Vector& accumulator : accumulators[r]) accumulator = splat(0);
  }
  const float* weights = column.weights;
  Index k = 0;
  for (const Index last = opaque(column.depth - kUnroll); k <= last;
       k = opaque(k + kUnroll), weights += kUnroll * kWidth) {
    prefetcher.advance();
    accumulate_steps<kUnroll>(rows, k, weights, set);
  }
  for (; k < column.depth; k = opaque(k + 1), weights += kWidth) accumulate(rows, k, weights, accumulators);
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, column.output = opaque(column.output + column.row_step)) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) Whole().store(accumulators[r][v], column.output + v * kLanes);
  }
}

// The rows are split evenly among the register tiles: `taller` of them have kRows, and the others one fewer.
template <int kRows>
HWY_NOINLINE void multiply_in_tiles(const BatchedGemm& shared, Index tiles, Index taller) {
  const BatchedGemm job = shared;  // vector stores may alias anything, but not a local
  constexpr int kVectors = kTallTile.vectors;
  const Index lead = std::max(job.depth * kVectors * kLanes, kLeastLead);
  Prefetcher prefetcher(kUnroll * kVectors * kLanes * kFloatBytes, tiles);
  const Index input_share = divide_up(job.panels.back().input_offset + job.depth, std::ssize(job.panels));
  const float* weights = job.weights;
  for (Index point = 0; point < job.points; ++point) {
    Index next_input = job.point_step;
    for (const Panel& panel : job.panels) {
      Column column{job.input + point * job.point_step + panel.input_offset,
                    weights,
                    job.output + point * job.point_step + panel.column,
                    job.row_step,
                    job.depth,
                    next_input - panel.input_offset};
      if (point + 1 == job.points && &panel == &job.panels.back() && !job.next_weights.empty()) {
        prefetcher.aim(job.next_weights.data(), std::ssize(job.next_weights));
      } else if (job.fetch_ahead) {
        prefetcher.extend(weights + lead, job.depth * round_up(panel.width, kLanes) * kFloatBytes);
      }
      const auto sweep = [&]<int kWidth>() RIDGE_INLINE_LAMBDA {
        for (Index i = 0; i < taller; ++i) multiply_tile<kRows, kWidth>(column, prefetcher);
        if constexpr (kRows > 1) {
          for (Index i = taller; i < tiles; ++i) multiply_tile<kRows - 1, kWidth>(column, prefetcher);
        }
        weights += job.depth * kWidth * kLanes;
      };
      panel.width > kLanes ? sweep.template operator()<kVectors>() : sweep.template operator()<1>();
      next_input += input_share;
    }
  }
}

}  // namespace

void multiply_all_points(const BatchedGemm& gemms) {
  static_assert(kTallTile.rows == 6 && kTallTile.vectors == 2);
  constexpr std::array kByHeight = {multiply_in_tiles<1>, multiply_in_tiles<2>, multiply_in_tiles<3>,
                                    multiply_in_tiles<4>, multiply_in_tiles<5>, multiply_in_tiles<6>};
  const Index tiles = divide_up(gemms.rows, kTallTile.rows);
  const Index height = divide_up(gemms.rows, tiles);
  kByHeight[height - 1](gemms, tiles, gemms.rows - tiles * (height - 1));
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(multiply_all_points);

void multiply_batch(const BatchedGemm& gemms) { HWY_DYNAMIC_DISPATCH(multiply_all_points)(gemms); }

}  // namespace ridge::simd
#endif
