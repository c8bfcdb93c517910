// The innermost step of every GEMM.
#if defined(RIDGE_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_TILE_INL_H
#undef RIDGE_SIMD_TILE_INL_H
#else
#define RIDGE_SIMD_TILE_INL_H
#endif

#include <utility>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// The scalar target counts as having 32, so that the large tile is tested on every machine.
constexpr bool kHas32Registers = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_SCALAR;

// Steps through memory that will be needed soon, so that it reaches L2 while the microkernel computes.
struct Prefetcher {
  const void* address;
  Index step;  // in bytes

  HWY_INLINE void advance() {
    __builtin_prefetch(address, 0, 2);
    address = static_cast<const char*>(address) + step;
  }
};

// One step of the depth: accumulates float `k` of each input row, times one row of a panel.
template <int kRows, int kVectors>
HWY_INLINE void accumulate(const float* const (&rows)[kRows], Index k, const float* weights,
                           Vector (&accumulators)[kRows][kVectors]) {
  Vector factors[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) factors[v] = hn::Load(Floats(), weights + v * kLanes);
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Vector input = splat(rows[r][k]);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) add_product(accumulators[r][v], input, factors[v]);
  }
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
