#include "kernels/providers/simd/attention/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/attention/panel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 4;

// Accumulates `depth` rows of a panel, times floats that are `step` apart in each of `rows`.
template <int kRows, int kVectors>
HWY_INLINE void accumulate_depth(const float* const (&rows)[kRows], Index step, Index depth, const float* panel,
                                 Vector (&accumulators)[kRows][kVectors]) {
  constexpr Index kWidth = kVectors * kLanes;
  Index at = 0;
  for (const float* end = panel + depth / kUnroll * kUnroll * kWidth; panel != end; panel += kUnroll * kWidth) {
    RIDGE_UNROLL
    for (int u = 0; u < kUnroll; ++u) accumulate(rows, at + u * step, panel + u * kWidth, accumulators);
    at = opaque(at + kUnroll * step);
  }
  for (Index left = depth % kUnroll; left > 0; --left, at = opaque(at + step), panel += kWidth) {
    accumulate(rows, at, panel, accumulators);
  }
}

constexpr int tallest_tile(int vectors) { return kHas32Registers ? 8 : (vectors == 3 ? 4 : 6); }
constexpr int next_lower_tile(int rows) { return rows == 6 ? 4 : rows / 2; }

// Works out the scores of the keys from `key` on, and raises `largest` to them.
template <int kVectors, int kRows = tallest_tile(kVectors)>
HWY_NOINLINE void score(const float* queries, const TokenRows keys, Index key, Index count, float* scores,
                        bool has_mask, float* largest) {
  constexpr Index kWidth = kVectors * kLanes;
  for (; key + kRows <= count; key += kRows) {
    const float* rows[kRows];
    Vector tile[kRows][kVectors];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = opaque(keys.first + (key + r) * keys.stride);
      RIDGE_UNROLL
      for (Vector& accumulator : tile[r]) accumulator = splat(0);
    }
    accumulate_depth(rows, 1, keys.features, queries, tile);
    float* const to = scores + key * kWidth;
    if (has_mask) {
      RIDGE_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) tile[i / kVectors][i % kVectors] += Whole().load(to + i * kLanes);
    }
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Vector most = Whole().load(largest + v * kLanes);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        Whole().store(tile[r][v], to + r * kWidth + v * kLanes);
        most = hn::Max(most, tile[r][v]);
      }
      Whole().store(most, largest + v * kLanes);
    }
  }
  if constexpr (kRows > 1) {
    if (key < count) score<kVectors, next_lower_tile(kRows)>(queries, keys, key, count, scores, has_mask, largest);
  }
}

// Scales the rows of `mixed` from `feature` on by `decay`, and adds the values times their powers.
template <int kVectors, int kRows = tallest_tile(kVectors)>
HWY_NOINLINE void mix(const float* powers, const TokenRows values, Index feature, Index count, const float* decay,
                      float* mixed) {
  constexpr Index kWidth = kVectors * kLanes;
  for (; feature + kRows <= values.features; feature += kRows) {
    float* const to = mixed + feature * kWidth;
    const float* rows[kRows];
    Vector tile[kRows][kVectors];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = values.first + feature + r;
      RIDGE_UNROLL
      for (Vector& accumulator : tile[r]) accumulator = splat(0);
    }
    accumulate_depth(rows, values.stride, count, powers, tile);
    RIDGE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      const Vector factor = Whole().load(decay + i % kVectors * kLanes);
      Whole().store(hn::MulAdd(Whole().load(to + i * kLanes), factor, tile[i / kVectors][i % kVectors]),
                    to + i * kLanes);
    }
  }
  if constexpr (kRows > 1) {
    if (feature < values.features) mix<kVectors, next_lower_tile(kRows)>(powers, values, feature, count, decay, mixed);
  }
}

template <int kVectors>
void attend_in_vectors(const QueryPanel panel, const KeyBlock block, float* scores, bool has_mask) {
  constexpr Index kWidth = kVectors * kLanes;
  float decay[kWidth];  // at first, the largest scores before this block
  std::copy_n(panel.largest, kWidth, decay);
  score<kVectors>(panel.queries, block.keys, 0, block.count, scores, has_mask, panel.largest);
  for (Index lane = 0; lane < kWidth; lane += kLanes) {
    const Vector largest = Whole().load(panel.largest + lane);
    Vector sum = splat(0);
    for (Index key = 0; key < block.count; ++key) {
      float* const place = scores + key * kWidth + lane;
      const Vector power = falling_exponential(Whole().load(place) - largest);
      Whole().store(power, place);
      sum += power;
    }
    const Vector factor = falling_exponential(Whole().load(decay + lane) - largest);
    Whole().store(factor, decay + lane);
    Whole().store(hn::MulAdd(Whole().load(panel.total + lane), factor, sum), panel.total + lane);
  }
  mix<kVectors>(scores, block.values, 0, block.count, decay, panel.mixed);
}

}  // namespace

void attend_to_block(const QueryPanel& panel, const KeyBlock& block, float* scores, bool has_mask) {
  constexpr std::array kByWidth = {attend_in_vectors<1>, attend_in_vectors<2>, attend_in_vectors<kMostQueryVectors>};
  kByWidth[panel.width / kLanes - 1](panel, block, scores, has_mask);
}

void divide_by_totals(const QueryPanel& shared, Index features, bool zeroes_masked_rows) {
  const QueryPanel panel = shared;  // vector stores may alias anything, but not a local
  for (Index lane = 0; lane < panel.width; lane += kLanes) {
    const Vector total = Whole().load(panel.total + lane);
    const Vector share = splat(1) / total;
    const auto is_kept = (zeroes_masked_rows ? total : splat(1)) > splat(0);
    for (Index feature = 0; feature < features; ++feature) {
      float* const place = panel.mixed + feature * panel.width + lane;
      Whole().store(hn::IfThenElseZero(is_kept, Whole().load(place) * share), place);
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(attend_to_block);
HWY_EXPORT(divide_by_totals);

void attend(const QueryPanel& panel, const KeyBlock& block, float* scores, bool has_mask) {
  HWY_DYNAMIC_DISPATCH(attend_to_block)(panel, block, scores, has_mask);
}

void finish_attending(const QueryPanel& panel, Index features, bool zeroes_masked_rows) {
  HWY_DYNAMIC_DISPATCH(divide_by_totals)(panel, features, zeroes_masked_rows);
}

}  // namespace ridge::simd
#endif
