// What the kernels that stream weights or a cache from memory share.
#if defined(RIDGE_SIMD_LANGUAGE_STREAMING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_LANGUAGE_STREAMING_INL_H
#undef RIDGE_SIMD_LANGUAGE_STREAMING_INL_H
#else
#define RIDGE_SIMD_LANGUAGE_STREAMING_INL_H
#endif

#include "kernels/providers/simd/quantized/lanes-inl.h"
#include "support/system/memory.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

constexpr Index kPanelWidth = 2 * kLanes;

// Asks for the `kBytes` that will be read a little after those at `from`. With arithmetic between the loads, a core
// would otherwise have too few of them in flight to fill its share of the bandwidth.
template <Index kBytes>
HWY_INLINE void prefetch_stream(const void* from) {
  constexpr Index kDistance = 4096;
  RIDGE_UNROLL
  for (Index i = 0; i < kBytes; i += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(from) + kDistance + i, 0, 2);
}

template <class Element>
HWY_INLINE Vector load_reals(const Element* from) {
  if constexpr (std::is_same_v<Element, float>) {
    return Whole().load(from);
  } else {
    return load_halves(from);
  }
}

// sums[r] += factors[r * stride + i] * row i, for `count` rows of a panel that come from memory.
template <int kRows, class Element>
HWY_INLINE void add_streamed_rows(const Element* rows, Index count, const float* factors, Index stride,
                                  Vector (&sums)[kRows][2]) {
  const auto add = [&](Index i, Vector(&to)[kRows][2]) RIDGE_INLINE_LAMBDA {
    const Vector row[2] = {load_reals(rows + i * kPanelWidth), load_reals(rows + i * kPanelWidth + kLanes)};
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = splat(factors[r * stride + i]);
      add_product(to[r][0], factor, row[0]);
      add_product(to[r][1], factor, row[1]);
    }
  };
  // With few sums, every other row goes to a second set, so that no addition waits for the one before.
  constexpr bool kAlternates = kRows <= (kHas32Registers ? 4 : 2);
  Vector others[kRows][2];
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) others[r][0] = others[r][1] = splat(0);
  Index i = 0;
  for (; i + 2 <= count; i += 2) {
    prefetch_stream<2 * kPanelWidth * sizeof(Element)>(rows + i * kPanelWidth);
    add(i, sums);
    add(i + 1, kAlternates ? others : sums);
  }
  if (i < count) add(i, sums);
  RIDGE_UNROLL
  for (int j = 0; kAlternates && j < 2 * kRows; ++j) sums[j / 2][j % 2] += others[j / 2][j % 2];
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
