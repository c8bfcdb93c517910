// Groups of weights and of a token's values in vectors, and their integer dot products.
#if defined(RIDGE_SIMD_LANGUAGE_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_LANGUAGE_BLOCKS_INL_H
#undef RIDGE_SIMD_LANGUAGE_BLOCKS_INL_H
#else
#define RIDGE_SIMD_LANGUAGE_BLOCKS_INL_H
#endif

#include "kernels/providers/simd/language/packed_matrix.h"
#include "kernels/providers/simd/language/streaming-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

constexpr Index kVectorBytes = kLanes * kFloatBytes;

template <int kLength>
struct TokenGroup {
  std::int32_t quads[kLength / 4];  // from -127 to 127
  float scale;
  float sum;                // of the values that those stand for
  std::int32_t correction;  // what undoes a weight's offset of 128, in a dot product
};

// Reduces kLanes vectors to one, whose lane i has all the lanes of vector(first + i).
template <int kCount = kLanes, class Source, class Merge>
HWY_INLINE auto reduce_each(const Source& vector, [[maybe_unused]] const Merge& merge, int first = 0) {
  if constexpr (kCount == 1) {
    return vector(first);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const auto low = reduce_each<kCount / 2>(vector, merge, first);
    const auto high = reduce_each<kCount / 2>(vector, merge, first + kCount / 2);
    const hn::DFromV<std::remove_const_t<decltype(low)>> tag;
    return merge(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
#endif
  }
}

// Takes kLanes groups at a time, so that their extremes, scales and sums are worked out in the lanes of one vector.
template <int kLength>
void quantize_groups(const float* values, Index count, std::byte* bytes) {
  auto* groups = reinterpret_cast<TokenGroup<kLength>*>(bytes);
  for (; count > 0; count -= kLanes, groups += kLanes, values += kLanes * kLength) {
    const Index last = std::min(count, kLanes) - 1;  // it stands in for those that are missing
    const auto largest_in = [&](Index group) RIDGE_INLINE_LAMBDA {
      const float* from = values + std::min(group, last) * kLength;
      Vector largest = hn::Abs(Whole().load(from));
      for (Index i = kLanes; i < kLength; i += kLanes) largest = hn::Max(largest, hn::Abs(Whole().load(from + i)));
      return largest;
    };
    const Vector largest =
        reduce_each(largest_in, [](Vector x, Vector y) RIDGE_INLINE_LAMBDA { return hn::Max(x, y); });
    float steps[kLanes];
    Whole().store(splat(INT8_MAX) / hn::Max(largest, splat(0x1p-120F)), steps);
    const auto round_and_add = [&](Index group) RIDGE_INLINE_LAMBDA {
      group = std::min(group, last);
      Vector sum = splat(0);  // in floats, which keep a NaN
      for (Index i = 0; i < kLength; i += kLanes) {
        const Vector rounded = hn::Round(Whole().load(values + group * kLength + i) * splat(steps[group]));
        store_int8(nearest(rounded), reinterpret_cast<std::int8_t*>(groups[group].quads) + i, kLanes);
        sum += rounded;
      }
      return sum;
    };
    const Vector total = reduce_each(round_and_add, [](Vector x, Vector y) RIDGE_INLINE_LAMBDA { return x + y; });
    const Vector scale = hn::MulAdd(total, splat(0), largest * splat(1.0F / INT8_MAX));
    float scales[kLanes];
    float sums[kLanes];
    std::int32_t corrections[kLanes];
    Whole().store(scale, scales);
    Whole().store(scale * total, sums);
    hn::StoreU(nearest(total * splat(INT8_MIN)), Integers(), corrections);
    for (Index i = 0; i <= last; ++i) {
      groups[i].scale = scales[i];
      groups[i].sum = sums[i];
      groups[i].correction = corrections[i];
    }
  }
}

HWY_INLINE Int32Vector in_each_byte(int value) {
  return hn::Set(Integers(), static_cast<std::int32_t>(0x01010101U * static_cast<std::uint8_t>(value)));
}

HWY_INLINE Int32Vector load_words(const std::byte* from) {
  return hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(from));
}

// One group of a packed panel. `v` is which of its two vectors of columns.
template <DataType kType>
struct PackedGroup {
  static constexpr BlockFormat kFormat = block_format(kType);

  // The integers of one of its quads.
  HWY_INLINE Int32Vector quad(int index, int v) const {
    const int in_run = first_quad + index;
    const auto word = [&](int row) RIDGE_INLINE_LAMBDA { return load_words(words + (2 * row + v) * kVectorBytes); };
    if constexpr (kFormat.bits == 8) return word(in_run);
    const Int32Vector low = hn::ShiftRightSame(word(in_run % 4), in_run / 4 * 4) & in_each_byte(15);
    if constexpr (kFormat.bits == 4) return low;
    const int place = in_run * (kFormat.bits - 4);
    const Int32Vector high = word(4 + place / 8);
    const Int32Vector moved =
        place % 8 < 4 ? hn::ShiftLeftSame(high, 4 - place % 8) : hn::ShiftRightSame(high, place % 8 - 4);
    return low | (moved & in_each_byte((1 << kFormat.bits) - 16));
  }

  const std::byte* words;
  int first_quad;
  Vector scales[2];
  Vector minima[2];  // if the type has them
};

// Calls body(group) for the groups of one panel, and returns the next panel.
template <DataType kType, class Body>
HWY_INLINE const std::byte* for_packed_groups(const std::byte* from, Index depth, const Body& body) {
  constexpr BlockFormat kFormat = block_format(kType);
  const auto take_halves = [&](Vector(&to)[2]) RIDGE_INLINE_LAMBDA {
    to[0] = load_halves(reinterpret_cast<const Half*>(from));
    to[1] = load_halves(reinterpret_cast<const Half*>(from) + kLanes);
    from += kVectorBytes;
  };
  const auto times_bytes = [](const Vector(&shared)[2], const std::byte* bytes, Vector(&to)[2]) RIDGE_INLINE_LAMBDA {
    RIDGE_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Int32Vector multiples = load_int8(reinterpret_cast<const std::int8_t*>(bytes) + v * kLanes, kLanes);
      to[v] = shared[v] * hn::ConvertTo(Floats(), multiples);
    }
  };
  constexpr Index kHeadBytes = (kFormat.has_minimum ? 2 : 1) * kVectorBytes;
  constexpr Index kScalesBytes = kFormat.has_group_scales() ? kVectorBytes : 0;
  constexpr Index kRunBytes = kScalesBytes + 2 * kFormat.bits * kVectorBytes;
  for (Index blocks = depth / kFormat.length; blocks > 0; --blocks) {
    prefetch_stream<kHeadBytes + kRunBytes>(from);
    PackedGroup<kType> block{};
    take_halves(block.scales);
    if constexpr (kFormat.has_minimum) take_halves(block.minima);
    for (int run = 0; run < kFormat.length / language::kRunLength; ++run, from += kRunBytes) {
      if (run > 0) prefetch_stream<kRunBytes>(from);
      RIDGE_UNROLL
      for (int part = 0; part < language::kRunLength / kFormat.group; ++part) {
        PackedGroup<kType> group = block;
        group.words = from + kScalesBytes;
        group.first_quad = part * kFormat.group / 4;
        if constexpr (kFormat.has_group_scales()) {
          times_bytes(block.scales, from + part * kPanelWidth, group.scales);
          if constexpr (kFormat.has_minimum) times_bytes(block.minima, from + kPanelWidth, group.minima);
        }
        body(group);
      }
    }
  }
  return from;
}

// The two ways to multiply quads. Each takes weights of under 8 bits as they are. It takes those of 8 bits with an
// offset of 128, or else signed.

// With VNNI or Arm's dot-product instruction.
struct WholeQuads {
  static constexpr bool kTakesOffset = kQuadOffset != 0;
  static constexpr int kTileRows = kHas32Registers ? 6 : 4;

  // Adds weights(quad, v) times inputs(row, quad) to sums[row][v].
  template <int kBits, int kQuads, int kRows, class Weights, class Inputs>
  static HWY_INLINE void add(const Weights& weights, const Inputs& inputs, Int32Vector (&sums)[kRows][2]) {
    RIDGE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      const Int32Vector own[2] = {weights(quad, 0), weights(quad, 1)};
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Int32Vector input = inputs(r, quad);
        add_quad_dots(sums[r][0], own[0], input);
        add_quad_dots(sums[r][1], own[1], input);
      }
    }
  }
};

// In two steps: pairs of bytes to 16 bits, and pairs of those to 32. Narrow weights can stay in 16 bits for some quads.
struct BytePairs {
  static constexpr bool kTakesOffset = false;
  static constexpr int kTileRows = 4;

  template <int kBits, int kQuads, int kRows, class Weights, class Inputs>
  static HWY_INLINE void add(const Weights& weights, const Inputs& inputs, Int32Vector (&sums)[kRows][2]) {
    constexpr int kQuadsInShorts = kBits == 8 ? 1 : 8 >> (kBits - 4);
    Int32Vector shorts[kRows][2];
    RIDGE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      const Int32Vector own[2] = {weights(quad, 0), weights(quad, 1)};
      RIDGE_UNROLL
      for (int i = 0; i < 2 * kRows; ++i) {
        Int32Vector& partial = shorts[i / 2][i % 2];
        const Int32Vector pairs = multiply_pairs<kBits == 8>(own[i % 2], inputs(i / 2, quad));
        partial = quad % kQuadsInShorts == 0 ? pairs : add_shorts(partial, pairs);
        if ((quad + 1) % kQuadsInShorts == 0)
          add_pair_products(sums[i / 2][i % 2], partial, hn::Set(Integers(), 0x10001));
      }
    }
  }

 private:
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
#if HWY_TARGET <= HWY_AVX3
#define RIDGE_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define RIDGE_X86(name) _mm256_##name
#else
#define RIDGE_X86(name) _mm_##name
#endif
  // The instruction takes its first operand as unsigned, so the sign of a weight moves to the input.
  template <bool kIsSigned>
  static HWY_INLINE Int32Vector multiply_pairs(Int32Vector weights, Int32Vector inputs) {
    if constexpr (!kIsSigned) return Int32Vector{RIDGE_X86(maddubs_epi16)(weights.raw, inputs.raw)};
#if HWY_TARGET <= HWY_AVX3
    const auto flipped = _mm512_mask_sub_epi8(inputs.raw, _mm512_movepi8_mask(weights.raw), __m512i{}, inputs.raw);
#else
    const auto flipped = RIDGE_X86(sign_epi8)(inputs.raw, weights.raw);
#endif
    return Int32Vector{RIDGE_X86(maddubs_epi16)(RIDGE_X86(abs_epi8)(weights.raw), flipped)};
  }
#undef RIDGE_X86
#elif RIDGE_NEON
  template <bool>
  static HWY_INLINE Int32Vector multiply_pairs(Int32Vector weights, Int32Vector inputs) {
    const int8x16_t x = vreinterpretq_s8_s32(weights.raw);
    const int8x16_t y = vreinterpretq_s8_s32(inputs.raw);
    return Int32Vector(
        vreinterpretq_s32_s16(vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y))));
  }
#else
  template <bool>
  static HWY_INLINE Int32Vector multiply_pairs(Int32Vector weights, Int32Vector inputs) {
    const auto x = std::bit_cast<std::array<std::int8_t, 4>>(weights.raw);
    const auto y = std::bit_cast<std::array<std::int8_t, 4>>(inputs.raw);
    const auto pair = [&](int i) { return static_cast<std::int16_t>(x[i] * y[i] + x[i + 1] * y[i + 1]); };
    return Int32Vector(std::bit_cast<std::int32_t>(std::array{pair(0), pair(2)}));
  }
#endif

  static HWY_INLINE Int32Vector add_shorts(Int32Vector x, Int32Vector y) {
#if HWY_TARGET == HWY_SCALAR
    const auto low = hn::Set(Integers(), UINT16_MAX);
    return ((x + y) & low) | (hn::AndNot(low, x) + hn::AndNot(low, y));
#else
    auto sum = (hn::BitCast(Shorts(), x) + hn::BitCast(Shorts(), y)).raw;
#if HWY_ARCH_X86
    asm("" : "+v"(sum));  // or GCC makes a tree of the additions, and runs out of registers
#endif
    return hn::BitCast(Integers(), hn::Vec<Shorts>{sum});
#endif
  }
};

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
