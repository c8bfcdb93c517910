// Moving int8, f16 and bf16 values in and out of vectors, and the integer arithmetic on them.
#if defined(RIDGE_SIMD_QUANTIZED_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_QUANTIZED_LANES_INL_H
#undef RIDGE_SIMD_QUANTIZED_LANES_INL_H
#else
#define RIDGE_SIMD_QUANTIZED_LANES_INL_H
#endif

#include <array>
#include <cstring>

#include "kernels/providers/simd/common/vectors-inl.h"
#include "kernels/providers/simd/quantized/outputs.h"
#include "support/numeric/elements.h"

// Lets the assembler take Arm's optional instructions, unless the whole build is for a CPU that has them.
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define RIDGE_ARMV8_2 ""
#else
#define RIDGE_ARMV8_2 ".arch armv8.2-a+dotprod+fp16\n\t"
#endif

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

using Integers = hn::ScalableTag<std::int32_t>;
using Int32Vector = hn::Vec<Integers>;
using Shorts = hn::ScalableTag<std::int16_t>;
constexpr Index kShortLanes = hn::MaxLanes(Shorts());
constexpr Index kPairLanes = 2 * kLanes;

// Copies under twice `kPiece` bytes. A call to memcpy would spill every vector register.
template <Index kPiece>
HWY_INLINE void copy_few(void* to, const void* from, Index bytes) {
  if constexpr (kPiece > 0) {
    const Index done = bytes & kPiece;
    if (done != 0) std::memcpy(to, from, kPiece);
    copy_few<kPiece / 2>(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, bytes);
  }
}

// These touch only the first `count` lanes in memory, where that is not all of them.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* from, Index count) {
  if (HWY_LIKELY(count >= Index{hn::MaxLanes(Tag())})) return hn::LoadU(tag, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#else
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())] = {};
  copy_few<sizeof(lanes) / 2>(lanes, from, count * sizeof(lanes[0]));
  return hn::LoadU(tag, lanes);
#endif
}

template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, Index count) {
  if (HWY_LIKELY(count >= Index{hn::MaxLanes(Tag())})) return hn::StoreU(vector, tag, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
#else
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())];
  hn::StoreU(vector, tag, lanes);
  copy_few<sizeof(lanes) / 2>(to, lanes, count * sizeof(lanes[0]));
#endif
}

// Highway's NearestInt spends three more instructions on values that are too large, which these never are.
HWY_INLINE Int32Vector nearest(Vector x) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Int32Vector{_mm512_cvtps_epi32(x.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  return Int32Vector{_mm256_cvtps_epi32(x.raw)};
#elif HWY_TARGET == HWY_SCALAR
  return Int32Vector(static_cast<std::int32_t>(std::nearbyint(std::fmax(x.raw, -0x1p31F))));
#else
  return hn::NearestInt(x);
#endif
}

HWY_INLINE Int32Vector load_int8(const std::int8_t* from, Index count) {
  return hn::PromoteTo(Integers(), load_first(hn::Rebind<std::int8_t, Integers>(), from, count));
}

HWY_INLINE hn::Vec<Shorts> load_shorts(const std::int8_t* from, Index count = kShortLanes) {
  return hn::PromoteTo(Shorts(), load_first(hn::Rebind<std::int8_t, Shorts>(), from, count));
}

HWY_INLINE void store_int8(Int32Vector integers, std::int8_t* to, Index count) {
  const hn::Rebind<std::int8_t, Integers> bytes;
  store_first(hn::DemoteTo(bytes, integers), bytes, to, count);
}

// A NaN becomes `low`.
HWY_INLINE Int32Vector nearest_within(Vector x, float low, float high) {
  return nearest(hn::Min(hn::Max(x, splat(low)), splat(high)));
}

// Where the CPU cannot convert f16, Highway's emulation truncates and has no infinity, so Half converts instead.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR)
using Halves = hn::Rebind<hwy::float16_t, Floats>;
using HalfBits = hn::Rebind<std::uint16_t, Floats>;

HWY_INLINE Vector load_halves(const Half* from, Index count = kLanes) {
  return hn::PromoteTo(
      Floats(), hn::BitCast(Halves(), load_first(HalfBits(), reinterpret_cast<const std::uint16_t*>(from), count)));
}

HWY_INLINE void store_halves(Vector x, Half* to, Index count) {
  store_first(hn::BitCast(HalfBits(), hn::DemoteTo(Halves(), x)), HalfBits(), reinterpret_cast<std::uint16_t*>(to),
              count);
}
#else
static HWY_NOINLINE HWY_MAYBE_UNUSED Vector load_halves(const Half* from, Index count = kLanes) {
  float lanes[kLanes];
  for (Index i = 0; i < kLanes; ++i) lanes[i] = i < count ? static_cast<float>(from[i]) : 0;
  return hn::LoadU(Floats(), lanes);
}

static HWY_NOINLINE HWY_MAYBE_UNUSED void store_halves(Vector x, Half* to, Index count) {
  float lanes[kLanes];
  hn::StoreU(x, Floats(), lanes);
  for (Index i = 0; i < std::min(count, kLanes); ++i) to[i] = Half::nearest(lanes[i]);
}
#endif

using Uint32s = hn::RebindToUnsigned<Floats>;
using BFloatBits = hn::Rebind<std::uint16_t, Floats>;

HWY_INLINE Vector load_halves(const BFloat16* from, Index count = kLanes) {
  const auto bits = load_first(BFloatBits(), reinterpret_cast<const std::uint16_t*>(from), count);
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(Uint32s(), bits)));
}

// Rounds as BFloat16::nearest does. Highway's conversion truncates.
HWY_INLINE void store_halves(Vector x, BFloat16* to, Index count) {
  const auto whole = hn::BitCast(Uint32s(), x);
  const auto upper = hn::ShiftRight<16>(whole);
  const auto rounded = hn::ShiftRight<16>(whole + hn::Set(Uint32s(), 0x7fff) + (upper & hn::Set(Uint32s(), 1)));
  const auto bits = hn::IfThenElse(hn::RebindMask(Uint32s(), hn::IsNaN(x)), upper | hn::Set(Uint32s(), 0x40), rounded);
  store_first(hn::DemoteTo(BFloatBits(), hn::BitCast(Integers(), bits)), BFloatBits(),
              reinterpret_cast<std::uint16_t*>(to), count);
}

// Turns the f32 accumulators of a panel's rows, from `row` on, into outputs of f16 or bf16.
template <class Element, int kRows, int kVectors>
HWY_INLINE void finish_halves(const Outputs& outputs, const Panel& panel, Index row,
                              Vector (&accumulators)[kRows][kVectors]) {
  const Element* residual = static_cast<const Element*>(outputs.residual);
  Element* output = static_cast<Element*>(outputs.data) + row * outputs.stride + panel.column;
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, output = opaque(output + outputs.stride)) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Index count = v + 1 < kVectors ? kLanes : panel.width - v * kLanes;
      if (residual != nullptr) {
        accumulators[r][v] +=
            load_halves(residual + (row + r) * outputs.residual_stride + panel.column + v * kLanes, count);
      }
      store_halves(clamp(accumulators[r][v], outputs.low, outputs.high), output + v * kLanes, count);
    }
  }
}

// Each lane of `x` and `y` is a pair of int16. Their dot product is added to that lane of the accumulator, which may
// wrap around.
HWY_INLINE void add_pair_products(Int32Vector& accumulator, Int32Vector x, Int32Vector y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // One statement, or GCC multiplies far ahead of adding and runs out of registers.
  auto raw = accumulator.raw;
  decltype(raw) products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(raw), "=v"(products) : "v"(x.raw), "v"(y.raw));
  accumulator = Int32Vector{raw};
#elif HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  accumulator += Int32Vector{_mm_madd_epi16(x.raw, y.raw)};
#elif RIDGE_NEON
  const int16x8_t left = vreinterpretq_s16_s32(x.raw);
  const int16x8_t right = vreinterpretq_s16_s32(y.raw);
  accumulator +=
      Int32Vector(vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
#else
  const auto first = [](Int32Vector pair) RIDGE_INLINE_LAMBDA { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  accumulator += first(x) * first(y) + hn::ShiftRight<16>(x) * hn::ShiftRight<16>(y);
#endif
}

// The scalar target counts as having dot-product instructions, so that their kernels are tested on every machine.
constexpr bool kMayHaveDotProducts = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || RIDGE_NEON || HWY_TARGET == HWY_SCALAR;
// A quad is four 8-bit values in one 32-bit lane, the operand of a dot-product instruction. This is added to each int8
// input in a quad, because x86 multiplies unsigned bytes by signed ones. NEON multiplies two signed ones.
constexpr int kQuadOffset = RIDGE_NEON ? 0 : 128;

// add_pair_products in one instruction. This and add_quad_dots may run only where has_dot_products().
HWY_INLINE void add_pair_dots(Int32Vector& accumulator, Int32Vector x, Int32Vector y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  auto raw = accumulator.raw;
  asm("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  accumulator = Int32Vector{raw};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  auto raw = accumulator.raw;
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(raw) : "x"(x.raw), "x"(y.raw));
  accumulator = Int32Vector{raw};
#else
  add_pair_products(accumulator, x, y);
#endif
}

// Adds the dot product of two quads to each lane: four bytes of `inputs`, with kQuadOffset, and four int8 of `weights`.
HWY_INLINE void add_quad_dots(Int32Vector& accumulator, Int32Vector inputs, Int32Vector weights) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  auto raw = accumulator.raw;
  asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(inputs.raw), "v"(weights.raw));
  accumulator = Int32Vector{raw};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  auto raw = accumulator.raw;
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(inputs.raw), "x"(weights.raw));
  accumulator = Int32Vector{raw};
#elif RIDGE_NEON
  auto raw = accumulator.raw;
  asm(RIDGE_ARMV8_2 "sdot %0.4s, %1.16b, %2.16b" : "+w"(raw) : "w"(inputs.raw), "w"(weights.raw));
  accumulator = Int32Vector(raw);
#else
  for (int i = 0; i < 4; ++i, inputs = hn::ShiftRight<8>(inputs), weights = hn::ShiftRight<8>(weights)) {
    accumulator += (inputs & hn::Set(Integers(), UINT8_MAX)) * hn::ShiftRight<24>(hn::ShiftLeft<24>(weights));
  }
#endif
}

constexpr bool kMayHaveBf16DotProducts =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || RIDGE_NEON || HWY_TARGET == HWY_SCALAR;

// Each lane of `x` and `y` holds a pair of bf16. This may run only where has_bf16_dot_products().
HWY_INLINE void add_bf16_dots(Vector& accumulator, Int32Vector x, Int32Vector y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  auto raw = accumulator.raw;
  asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  accumulator = Vector{raw};
#elif RIDGE_NEON
  auto raw = accumulator.raw;
  asm(RIDGE_ARMV8_2 ".arch_extension bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(raw) : "w"(x.raw), "w"(y.raw));
  accumulator = Vector(raw);
#else
  const auto first = [](Int32Vector pair)
                         RIDGE_INLINE_LAMBDA { return hn::BitCast(Floats(), hn::ShiftLeft<16>(pair)); };
  accumulator += first(x) * first(y) + first(hn::ShiftRight<16>(x)) * first(hn::ShiftRight<16>(y));
#endif
}

constexpr bool kHasOctets = HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR;

// Adds the dot product of two quads of `inputs` and two of `weights` to each lane, as octets.h describes. `ones` has 1
// in each int16. Only targets with kHasOctets use it.
HWY_INLINE void add_octet_products([[maybe_unused]] Int32Vector& accumulator,
                                   [[maybe_unused]] const Int32Vector (&inputs)[2],
                                   [[maybe_unused]] const Int32Vector (&weights)[2],
                                   [[maybe_unused]] Int32Vector ones) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  auto raw = accumulator.raw;
  decltype(raw) first;
  decltype(raw) second;
  asm("vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\tvpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(raw), "=&v"(first), "=&v"(second)
      : "v"(inputs[0].raw), "v"(inputs[1].raw), "v"(weights[0].raw), "v"(weights[1].raw), "v"(ones.raw));
  accumulator = Int32Vector{raw};
#elif HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  const Int32Vector sums{_mm_add_epi16(_mm_maddubs_epi16(inputs[0].raw, weights[0].raw),
                                       _mm_maddubs_epi16(inputs[1].raw, weights[1].raw))};
  add_pair_products(accumulator, sums, ones);
#endif
}

// Two vectors of channels, in the order of paired_channel, which is the one that costs no shuffle across a vector.
struct Pair {
  Int32Vector half[2];
};

// Two vectors' worth of channels as int16. The scalar target has only one lane of any type.
#if HWY_TARGET == HWY_SCALAR
using Channels = std::array<std::int16_t, 2>;

HWY_INLINE Channels load_channels(const std::int8_t* from, Index count) {
  return {from[0], count > 1 ? from[1] : std::int8_t{}};
}

HWY_INLINE Channels as_quad_bytes(Channels first, Channels second) {
  const auto lane = [&](int i) { return static_cast<std::int16_t>(first[i] + 0x80 + (second[i] + 0x80) * 0x100); };
  return {lane(0), lane(1)};
}

HWY_INLINE Pair zip(Channels first, Channels second) {
  const auto lane = [&](int i) { return Int32Vector((first[i] & 0xffff) + second[i] * 0x10000); };
  return {{lane(0), lane(1)}};
}
#else
using Channels = hn::Vec<Shorts>;

HWY_INLINE Channels load_channels(const std::int8_t* from, Index count) { return load_shorts(from, count); }

// Each lane is a channel of `first` and the same of `second`, as two bytes with kQuadOffset.
HWY_INLINE Channels as_quad_bytes(Channels first, Channels second) {
#if RIDGE_NEON
  return Channels(vsliq_n_s16(first.raw, second.raw, 8));
#else
  return first + hn::ShiftLeft<8>(second) + hn::Set(Shorts(), static_cast<std::int16_t>(0x8080));
#endif
}

// Each lane is a channel of `first` and the same of `second`.
HWY_INLINE Pair zip(Channels first, Channels second) {
  return {{hn::BitCast(Integers(), hn::InterleaveLower(Shorts(), first, second)),
           hn::BitCast(Integers(), hn::InterleaveUpper(Shorts(), first, second))}};
}
#endif

// Turns the int32 accumulators of one or two vectors of channels into int8 or f32 outputs.
template <int kVectors>
class Requantizer {
 public:
  HWY_INLINE Requantizer(const Outputs& outputs, Index packed_column)
      : low_(outputs.low), high_(outputs.high), lowest_(outputs.lowest), highest_(outputs.highest) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      multipliers_[v] = Whole().load(outputs.multipliers + packed_column + v * kLanes);
      offsets_[v] = Whole().load(outputs.offsets + packed_column + v * kLanes);
    }
  }

  HWY_INLINE void store(const Int32Vector (&accumulators)[kVectors], std::int8_t* to, Index count) const {
    if constexpr (kVectors == 2 && kLanes > 1) {
#if HWY_TARGET != HWY_SCALAR
      const auto integers = hn::ReorderDemote2To(Shorts(), nearest(hn::Min(scaled(accumulators, 0), splat(high_))),
                                                 nearest(hn::Min(scaled(accumulators, 1), splat(high_))));
      const hn::Rebind<std::int8_t, Shorts> bytes;
      const auto lowest = hn::Set(Shorts(), lowest_);
      store_first(hn::DemoteTo(bytes, hn::Max(integers, lowest)), bytes, to, count);
#endif
    } else {
      for (int v = 0; v < kVectors && v * kLanes < count; ++v) {
        store_int8(nearest_within(scaled(accumulators, v), low_, high_), to + v * kLanes, count - v * kLanes);
      }
    }
  }

  // Stores whole rows, `stride` apart, of Outputs that `can_clamp_last`. x86 packs and clamps two rows at a time.
  template <int kRows>
  HWY_INLINE void store_rows(const Int32Vector (&accumulators)[kRows][kVectors], std::int8_t* to, Index stride) const {
    int row = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    if constexpr (kVectors == 2) {
      const hn::ScalableTag<std::int8_t> bytes;
      const hn::Half<decltype(bytes)> half;
      const auto shorts = [&](int r) RIDGE_INLINE_LAMBDA {
        return hn::ReorderDemote2To(Shorts(), nearest(scaled(accumulators[r], 0)), nearest(scaled(accumulators[r], 1)))
            .raw;
      };
      RIDGE_UNROLL
      for (int pair = 0; pair < kRows / 2; ++pair, row += 2, to = opaque(to + 2 * stride)) {
#if HWY_TARGET <= HWY_AVX3
        const hn::Vec<decltype(bytes)> packed{_mm512_maskz_permutexvar_epi64(
            0xff, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), _mm512_packs_epi16(shorts(row), shorts(row + 1)))};
#else
        const hn::Vec<decltype(bytes)> packed{
            _mm256_permute4x64_epi64(_mm256_packs_epi16(shorts(row), shorts(row + 1)), 0b11'01'10'00)};
#endif
        const auto integers = hn::Min(hn::Max(packed, hn::Set(bytes, lowest_)), hn::Set(bytes, highest_));
        hn::StoreU(hn::LowerHalf(half, integers), half, to);
        hn::StoreU(hn::UpperHalf(half, integers), half, to + stride);
      }
    }
#endif
    RIDGE_UNROLL
    for (; row < kRows; ++row, to = opaque(to + stride)) store(accumulators[row], to, kVectors * kLanes);
  }

  HWY_INLINE void store(const Int32Vector (&accumulators)[kVectors], float* to, Index count) const {
    constexpr Index kRun = kVectors == 1 ? kLanes : std::min(kLanes, kPairedRun);
    const hn::CappedTag<float, kRun> run;
    float lanes[kVectors][kLanes];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) Whole().store(clamp(scaled(accumulators, v), low_, high_), lanes[v]);
    const auto piece = [&](Index i)
                           RIDGE_INLINE_LAMBDA { return hn::LoadU(run, &lanes[i % kVectors][i / kVectors * kRun]); };
    if (count == kVectors * kLanes) {
      RIDGE_UNROLL
      for (Index i = 0; i < kVectors * kLanes / kRun; ++i) hn::StoreU(piece(i), run, to + i * kRun);
    } else {
      for (Index i = 0; i * kRun < count; ++i) store_first(piece(i), run, to + i * kRun, count - i * kRun);
    }
  }

 private:
  HWY_INLINE Vector scaled(const Int32Vector (&accumulators)[kVectors], int v) const {
    return hn::ConvertTo(Floats(), accumulators[v]) * multipliers_[v] + offsets_[v];
  }

  Vector multipliers_[kVectors];
  Vector offsets_[kVectors];
  float low_;
  float high_;
  std::int8_t lowest_;
  std::int8_t highest_;
};

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
