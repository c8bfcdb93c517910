// The inner steps of words.cpp that use NEON's optional dot-product and f16 instructions. They are in assembly, so that
// one build runs on every aarch64 CPU and uses them where they exist.
#if defined(RIDGE_SIMD_QUANTIZED_NEON_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_QUANTIZED_NEON_INL_H
#undef RIDGE_SIMD_QUANTIZED_NEON_INL_H
#else
#define RIDGE_SIMD_QUANTIZED_NEON_INL_H
#endif

#include "kernels/providers/simd/gemm/tile-inl.h"
#include "kernels/providers/simd/quantized/lanes-inl.h"

#if RIDGE_NEON
HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// Accumulates four quads (sixteen int8 values) of each row.
template <int kRows, int kVectors>
HWY_INLINE void add_quads_by_lane(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                                  Int32Vector (&accumulators)[1][kRows][kVectors]) {
  const auto words_at = [](const std::byte* from) RIDGE_INLINE_LAMBDA {
    return hn::BitCast(Integers(),
                       hn::LoadU(hn::ScalableTag<std::uint8_t>(), reinterpret_cast<const std::uint8_t*>(from)));
  };
  Int32Vector inputs[kRows];
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) inputs[r] = words_at(rows[r] + offset);
  const auto load = [&](int i) RIDGE_INLINE_LAMBDA { return words_at(weights + i * sizeof(Int32Vector)); };
  const auto add = [](Int32Vector& accumulator, Int32Vector factor, Int32Vector input, auto lane) RIDGE_INLINE_LAMBDA {
    auto raw = accumulator.raw;
    asm(RIDGE_ARMV8_2 "sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(raw) : "w"(factor.raw), "w"(input.raw), "n"(lane.value));
    accumulator = Int32Vector(raw);
  };
  add_by_lane<kLanes>(inputs, load, add, accumulators);
}

// Accumulates `count` f16 values of each row. One vector of f16 is a whole row of the panel. The f16 accumulators are
// added to the f32 ones after short runs, so that the error does not grow with the depth.
template <int kRows, int kVectors>
HWY_INLINE void add_in_halves(const std::byte* const (&rows)[kRows], Index offset, Index count,
                              const std::byte* first_weights, Vector (&accumulators)[kRows][kVectors]) {
  constexpr int kSteps = 8;
  constexpr Index kRun = 128;
  const auto* weights = reinterpret_cast<const std::uint16_t*>(first_weights);
  const auto row = [&](int r) RIDGE_INLINE_LAMBDA { return reinterpret_cast<const std::uint16_t*>(rows[r] + offset); };
  const auto load = [&](int step) RIDGE_INLINE_LAMBDA {
    const std::uint16_t* from = weights + step * kVectors * kLanes;
    return kVectors == 2 ? vld1q_u16(from) : vcombine_u16(vld1_u16(from), vdup_n_u16(0));
  };
  const auto add = [](uint16x8_t& accumulator, uint16x8_t factor, uint16x8_t input, auto lane) RIDGE_INLINE_LAMBDA {
    uint16x8_t raw = accumulator;  // an element of an array as the operand would keep the whole array in memory
    asm(RIDGE_ARMV8_2 "fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(raw) : "w"(factor), "x"(input), "n"(lane.value));
    accumulator = raw;
  };
  for (Index k = 0; k < count;) {
    uint16x8_t partial[2][kRows][1];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) partial[0][r][0] = partial[1][r][0] = vdupq_n_u16(0);
    uint16x8_t inputs[kRows];
    const Index end = std::min(k + kRun, count);
    for (; k + kSteps <= end; k += kSteps, weights += kSteps * kVectors * kLanes) {
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) inputs[r] = vld1q_u16(row(r) + k);
      add_by_lane<kSteps>(inputs, load, add, partial);
    }
    for (; k < end; ++k, weights += kVectors * kLanes) {
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) inputs[r] = vld1q_dup_u16(row(r) + k);
      add_by_lane<1>(inputs, load, add, partial);
    }
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const uint16x8_t even = partial[0][r][0];
      const uint16x8_t odd = partial[1][r][0];
      float16x8_t both;
      asm(RIDGE_ARMV8_2 "fadd %0.8h, %1.8h, %2.8h" : "=w"(both) : "w"(even), "w"(odd));
      accumulators[r][0] += Vector(vcvt_f32_f16(vget_low_f16(both)));
      if constexpr (kVectors == 2) accumulators[r][1] += Vector(vcvt_high_f32_f16(both));
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
