// The innermost step of every GEMM.
#if defined(RIDGE_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_TILE_INL_H
#undef RIDGE_SIMD_TILE_INL_H
#else
#define RIDGE_SIMD_TILE_INL_H
#endif

#include <algorithm>
#include <utility>

#include "kernels/providers/simd/common/vectors-inl.h"
#include "support/system/memory.h"

#ifndef RIDGE_SIMD_TILE_INL_H_ONCE
#define RIDGE_SIMD_TILE_INL_H_ONCE
namespace ridge::simd {
// Zen 5 streams memory a fifth faster into L1 than into L2. Intel's L1 has too few fill buffers for that.
#if HWY_ARCH_X86
inline const bool kPrefetchesToL1 = (__builtin_cpu_init(), __builtin_cpu_is("amd") != 0);
#else
inline constexpr bool kPrefetchesToL1 = false;
#endif
}  // namespace ridge::simd
#endif

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// Steps through memory that will be needed soon, so that it reaches the cache while the microkernel computes. It asks
// for each cache line once: asking again for one that is on its way from memory costs a fifth of the speed on Zen 5.
class Prefetcher {
 public:
  Prefetcher() = default;
  // Sets a pace that covers so many bytes in so many calls of `advance`.
  HWY_INLINE Prefetcher(Index bytes, Index advances)
      : step_(bytes <= advances * kCacheLine ? kCacheLine : (bytes <= advances * 2 * kCacheLine ? 2 : 4) * kCacheLine) {
  }

  HWY_INLINE void aim(const void* first, Index bytes) {
    next_ = static_cast<const char*>(first);
    end_ = next_ + bytes;
  }

  // Carries on from where it has got to, if that is among these bytes.
  HWY_INLINE void extend(const void* first, Index bytes) {
    const char* const reached = next_;
    aim(first, bytes);
    if (reached > next_ && reached < end_ + step_) next_ = reached;
  }

  HWY_INLINE void advance() {
    if (next_ >= end_) return;
    to_l1_ ? fetch<3>() : fetch<2>();
    next_ += step_;
  }

 private:
  template <int kLocality>
  HWY_INLINE void fetch() const {
    __builtin_prefetch(next_, 0, kLocality);
    if (HWY_LIKELY(step_ == kCacheLine)) return;
    __builtin_prefetch(next_ + kCacheLine, 0, kLocality);
    if (step_ == 2 * kCacheLine) return;
    __builtin_prefetch(next_ + 2 * kCacheLine, 0, kLocality);
    __builtin_prefetch(next_ + 3 * kCacheLine, 0, kLocality);
  }

  const char* next_ = nullptr;
  const char* end_ = nullptr;
  Index step_ = kCacheLine;
  bool to_l1_ = kPrefetchesToL1;
};

// Prefetches each cache line of a tile's worth of floats.
template <int kVectors>
HWY_INLINE void prefetch_vectors(const float* first) {
  constexpr int kLine = kCacheLine / kFloatBytes;
  RIDGE_UNROLL
  for (int i = 0; i < kVectors * kLanes; i += kLine) __builtin_prefetch(first + i);
}

// One step of the depth: accumulates broadcast(row) of each input row, times one row of a panel.
template <int kRows, int kVectors, class Broadcast>
HWY_INLINE void accumulate_broadcasts(const float* const (&rows)[kRows], const Broadcast& broadcast,
                                      const float* weights, Vector (&accumulators)[kRows][kVectors]) {
  Vector factors[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) factors[v] = hn::Load(Floats(), weights + v * kLanes);
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Vector input = broadcast(rows[r]);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) add_product(accumulators[r][v], input, factors[v]);
  }
}

// The same for float `k` of each row.
template <int kRows, int kVectors>
HWY_INLINE void accumulate(const float* const (&rows)[kRows], Index k, const float* weights,
                           Vector (&accumulators)[kRows][kVectors]) {
  const auto broadcast = [k](const float* row) RIDGE_INLINE_LAMBDA { return splat(row[k]); };
  accumulate_broadcasts(rows, broadcast, weights, accumulators);
}

#if RIDGE_NEON
// NEON can multiply by one lane of a register, so one load of a row serves four steps.
// `add(accumulator, factor, row, lane)` gets the lane as a constant. With one vector of weights loaded at a time, 24
// accumulators and 6 rows fit in the 32 registers.
template <int kSteps, int kSets, int kRows, int kVectors, class Register, class Load, class Add>
HWY_INLINE void add_by_lane(const Register (&inputs)[kRows], const Load& load, const Add& add,
                            Register (&accumulators)[kSets][kRows][kVectors]) {
  const auto step = [&](auto lane) RIDGE_INLINE_LAMBDA {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Register factor = load(lane * kVectors + v);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) add(accumulators[lane % kSets][r][v], factor, inputs[r], lane);
    }
  };
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) RIDGE_INLINE_LAMBDA {
    (step(std::integral_constant<int, kLane>()), ...);
  }
  (std::make_integer_sequence<int, kSteps>());
}
#endif

// `kSteps` steps of the depth from `k` on, which take turns among the sets of accumulators.
template <int kSteps, int kSets, int kRows, int kVectors>
HWY_INLINE void accumulate_steps(const float* const (&rows)[kRows], Index k, const float* weights,
                                 Vector (&accumulators)[kSets][kRows][kVectors]) {
#if RIDGE_NEON
  static_assert(kSteps % kLanes == 0);
  RIDGE_UNROLL
  for (int u = 0; u < kSteps; u += kLanes, weights += kLanes * kVectors * kLanes) {
    Vector inputs[kRows];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) inputs[r] = Whole().load(rows[r] + k + u);
    const auto load = [&](int i) RIDGE_INLINE_LAMBDA { return Whole().load(weights + i * kLanes); };
    const auto add = [](Vector& accumulator, Vector factor, Vector input, auto lane) RIDGE_INLINE_LAMBDA {
      auto raw = accumulator.raw;
      asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(raw) : "w"(factor.raw), "w"(input.raw), "n"(lane.value));
      accumulator = Vector(raw);
    };
    add_by_lane<kLanes>(inputs, load, add, accumulators);
  }
#else
  RIDGE_UNROLL
  for (int u = 0; u < kSteps; ++u) accumulate(rows, k + u, weights + u * kVectors * kLanes, accumulators[u % kSets]);
#endif
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
