#include "kernels/providers/simd/quantized/words.h"

#include <array>
#include <utility>

#include "support/system/cpu_features.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/words.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"
#include "kernels/providers/simd/quantized/lanes-inl.h"
#include "kernels/providers/simd/quantized/neon-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 4;

// The vector types of a format's accumulators and of its operands, and the type of a float format's tensors.
template <WordFormat kFormat>
using VectorOf = std::conditional_t<is_float(kFormat), Vector, Int32Vector>;
template <WordFormat kFormat>
using OperandOf = std::conditional_t<word_depth(kFormat) == 1, Vector, Int32Vector>;
template <WordFormat kFormat>
using HalfOf = std::conditional_t<is_bf16(kFormat), BFloat16, Half>;

// A step of octets holds twice the weights and inputs in registers, which leaves room for half the accumulators.
constexpr int tile_rows(WordFormat format) { return format == WordFormat::octets ? kWordTileRows / 2 : kWordTileRows; }

template <WordFormat kFormat>
HWY_INLINE OperandOf<kFormat> load_weights(const std::byte* from) {
  if constexpr (word_depth(kFormat) == 1) {
    return load_halves(reinterpret_cast<const HalfOf<kFormat>*>(from));
  } else if constexpr (kFormat == WordFormat::byte_pairs) {
    const auto* bytes = reinterpret_cast<const std::int8_t*>(from);
#if HWY_TARGET == HWY_SCALAR
    return zip(load_channels(bytes, 1), load_channels(bytes + 1, 1)).half[0];
#else
    return hn::BitCast(Integers(), load_shorts(bytes));
#endif
  } else {
    return hn::Load(Integers(), reinterpret_cast<const std::int32_t*>(from));
  }
}

// The same 32 bits in every lane.
template <WordFormat kFormat>
HWY_INLINE OperandOf<kFormat> broadcast(const std::byte* from) {
  hn::TFromV<OperandOf<kFormat>> word;
  std::memcpy(&word, from, sizeof(word));
  return hn::Set(hn::DFromV<OperandOf<kFormat>>(), word);
}

// add_words for octets. A row of their panel has the first quad of each column, and then the second of each.
template <int kRows, int kVectors>
HWY_INLINE void add_octets(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                           Int32Vector (&accumulators)[kRows][kVectors]) {
  // As a plain constant, GCC would build this again and again with the vector units.
  static constexpr std::array<std::int16_t, 2> kOnes = {1, 1};
  const Int32Vector ones = broadcast<WordFormat::octets>(opaque(reinterpret_cast<const std::byte*>(&kOnes)));
  Int32Vector factors[kVectors][2];
  RIDGE_UNROLL
  for (int i = 0; i < 2 * kVectors; ++i)
    factors[i % kVectors][i / kVectors] =
        hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(weights) + i * kLanes);
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Int32Vector inputs[2] = {broadcast<WordFormat::octets>(rows[r] + offset),
                                   broadcast<WordFormat::octets>(rows[r] + offset + kWordBytes)};
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) add_octet_products(accumulators[r][v], inputs, factors[v], ones);
  }
}

// One step of the depth: accumulates the word at `offset` of each row, times one row of a panel.
template <WordFormat kFormat, int kRows, int kVectors>
HWY_INLINE void add_words(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                          VectorOf<kFormat> (&accumulators)[kRows][kVectors]) {
  if constexpr (kFormat == WordFormat::octets) return add_octets(rows, offset, weights, accumulators);
  OperandOf<kFormat> factors[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v)
    factors[v] = load_weights<kFormat>(weights + v * kLanes * weight_word_bytes(kFormat));
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const OperandOf<kFormat> input = broadcast<kFormat>(rows[r] + offset);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (word_depth(kFormat) == 1) {
        add_product(accumulators[r][v], input, factors[v]);
      } else if constexpr (kFormat == WordFormat::bf16_pairs) {
        add_bf16_dots(accumulators[r][v], input, factors[v]);
      } else if constexpr (kFormat == WordFormat::quads) {
        add_quad_dots(accumulators[r][v], input, factors[v]);
      } else if constexpr (kFormat == WordFormat::dot_pairs) {
        add_pair_dots(accumulators[r][v], input, factors[v]);
      } else {
        add_pair_products(accumulators[r][v], input, factors[v]);
      }
    }
  }
}

// Accumulates kUnroll words of each row.
template <WordFormat kFormat, int kRows, int kVectors>
HWY_INLINE void add_unrolled(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                             VectorOf<kFormat> (&accumulators)[1][kRows][kVectors]) {
#if RIDGE_NEON
  if constexpr (kFormat == WordFormat::quads) return add_quads_by_lane(rows, offset, weights, accumulators);
#endif
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kFormat);
  RIDGE_UNROLL
  for (int u = 0; u < kUnroll; ++u)
    add_words<kFormat>(rows, offset + u * input_word_bytes(kFormat), weights + u * kStep, accumulators[0]);
}

// A single row uses each weight once, so it is memory-bound, and memory is quicker when read in several streams.
// Returns the number of words that it has accumulated.
template <WordFormat kFormat, int kVectors>
HWY_INLINE Index add_streams(const std::byte* const (&rows)[1], Index offset, Index words, const std::byte* weights,
                             VectorOf<kFormat> (&accumulators)[1][kVectors]) {
  constexpr int kStreams = 8;
  constexpr int kSets = 4;
  constexpr Index kStreamLead = 512;  // in bytes
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kFormat);
  VectorOf<kFormat> sets[kSets][1][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kSets * kVectors; ++i)
    sets[i / kVectors][0][i % kVectors] = hn::Zero(hn::DFromV<VectorOf<kFormat>>());
  const Index share = words / kStreams;
  for (Index i = 0; i < share; ++i) {
    RIDGE_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      __builtin_prefetch(weights + (s * share + i) * kStep + kStreamLead);
      if (kStep > kCacheLine) __builtin_prefetch(weights + (s * share + i) * kStep + kStreamLead + kCacheLine);
      add_words<kFormat>(rows, offset + (s * share + i) * input_word_bytes(kFormat), weights + (s * share + i) * kStep,
                         sets[s % kSets]);
    }
  }
  RIDGE_UNROLL
  for (int i = 0; i < kSets * kVectors; ++i) accumulators[0][i % kVectors] += sets[i / kVectors][0][i % kVectors];
  return kStreams * share;
}

// Out of line, since few panels are partial.
template <int kVectors>
HWY_NOINLINE void finish_slowly(const Outputs& outputs, const Panel& panel, Range rows,
                                const Int32Vector (*accumulators)[kVectors]) {
  const Requantizer<kVectors> requantizer(outputs, panel.packed_column);
  for (Index row = rows.begin; row < rows.end; ++row, ++accumulators) {
    const Index position = row * outputs.stride + panel.column;
    if (outputs.type == DataType::f32) {
      requantizer.store(*accumulators, static_cast<float*>(outputs.data) + position, panel.width);
    } else {
      requantizer.store(*accumulators, static_cast<std::int8_t*>(outputs.data) + position, panel.width);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish(const Outputs& outputs, const Panel& panel, Index row,
                       Int32Vector (&accumulators)[kRows][kVectors]) {
  if (outputs.compensation == nullptr) {
    std::int32_t* output = static_cast<std::int32_t*>(outputs.data) + row * outputs.stride + panel.packed_column;
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r, output = opaque(output + outputs.stride)) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) hn::Store(accumulators[r][v], Integers(), output + v * kLanes);
    }
  } else if (outputs.can_clamp_last && panel.width == kVectors * kLanes) {
    std::int8_t* output = static_cast<std::int8_t*>(outputs.data) + row * outputs.stride + panel.column;
    Requantizer<kVectors>(outputs, panel.packed_column).store_rows(accumulators, output, outputs.stride);
  } else if (outputs.type == DataType::f32 && panel.width == kVectors * kLanes) {
    const Requantizer<kVectors> requantizer(outputs, panel.packed_column);
    const Index stride = outputs.stride;
    float* output = static_cast<float*>(outputs.data) + row * stride + panel.column;
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r, output = opaque(output + stride))
      requantizer.store(accumulators[r], output, kVectors * kLanes);
  } else {
    Int32Vector spilled[kRows][kVectors];
    RIDGE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      spilled[i / kVectors][i % kVectors] = accumulators[i / kVectors][i % kVectors];
    finish_slowly<kVectors>(outputs, panel, {row, row + kRows}, spilled);
  }
}

template <WordFormat kFormat>
HWY_INLINE VectorOf<kFormat> load_initial_value(const Outputs& outputs, Index column) {
  if constexpr (is_float(kFormat)) {
    return Whole().load(outputs.offsets + column);
  } else {
    return outputs.compensation != nullptr ? hn::LoadU(Integers(), outputs.compensation + column)
                                           : hn::Zero(Integers());
  }
}

// Moves `weights` on past those that it has used.
template <WordFormat kFormat, int kRows, int kVectors>
HWY_INLINE void add_segment(const std::byte* const (&rows)[kRows], Index at, Index words, const std::byte*& weights,
                            Prefetcher& prefetcher, VectorOf<kFormat> (&accumulators)[1][kRows][kVectors]) {
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kFormat);
  constexpr Index kWord = input_word_bytes(kFormat);
  const Index end = at + words * kWord;
  if constexpr (kRows == 1) {
    const Index done = add_streams<kFormat>(rows, at, words, weights, accumulators[0]);
    at += done * kWord;
    weights += done * kStep;
  } else {
    constexpr Index kStride = kUnroll * kWord;
    for (const Index last = opaque(end - kStride); at <= last; at = opaque(at + kStride), weights += kUnroll * kStep) {
      prefetcher.advance();
      add_unrolled<kFormat>(rows, at, weights, accumulators);
    }
  }
  for (; at < end; at = opaque(at + kWord), weights += kStep) add_words<kFormat>(rows, at, weights, accumulators[0]);
}

// The microkernel, in its loop over tiles of equal height. Their one panel stays in L1 while the next is prefetched.
template <WordFormat kFormat, int kRows, int kVectors>
HWY_NOINLINE void multiply(const WordPass& pass, const Panel& panel, const std::byte* first_weights, Range own_rows,
                           Prefetcher& fetching) {
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kFormat);
  Prefetcher prefetcher = fetching;
  for (Index row = own_rows.begin; row < own_rows.end; row += kRows) {
    const std::byte* rows[kRows];
    VectorOf<kFormat> set[1][kRows][kVectors];
    auto& accumulators = set[0];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = opaque(pass.input + panel.input_offset + pass.origins[row + r]);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const VectorOf<kFormat> start = load_initial_value<kFormat>(pass.outputs, panel.packed_column + v * kLanes);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) accumulators[r][v] = start;
    }
    const std::byte* weights = first_weights;
    for (Index at : pass.segments) {
      if constexpr (kFormat == WordFormat::f16_arithmetic) {
#if RIDGE_NEON
        add_in_halves(rows, at, pass.segment_words, weights, accumulators);
#endif
        weights += pass.segment_words * kStep;
      } else {
        add_segment<kFormat>(rows, at, pass.segment_words, weights, prefetcher, set);
      }
    }
    if constexpr (kFormat == WordFormat::octets) {
      const ExtraOctets& extra = pass.extra_octets[&panel - pass.panels.data()];
      weights = reinterpret_cast<const std::byte*>(extra.weights.data());
      for (const Index at : extra.offsets) add_octets(rows, at, std::exchange(weights, weights + kStep), accumulators);
    }
    if constexpr (is_float(kFormat)) {
      finish_halves<HalfOf<kFormat>>(pass.outputs, panel, row, accumulators);
    } else {
      finish(pass.outputs, panel, row, accumulators);
    }
  }
  fetching = prefetcher;
}

// With 32 registers, two whole panels that read the same input share its broadcasts and the loops around them.
template <WordFormat kFormat>
constexpr bool kTakesTwoPanels = kHas32Registers && !RIDGE_NEON && kFormat == WordFormat::quads;

template <int kRows>
HWY_NOINLINE void multiply_two_panels(const WordPass& pass, const Panel* panels, const std::byte* first_weights,
                                      Index panel_bytes, Range own_rows, Prefetcher& fetching) {
  constexpr Index kStep = kPairLanes * kWordBytes;
  Prefetcher prefetcher = fetching;
  for (Index row = own_rows.begin; row < own_rows.end; row += kRows) {
    const std::byte* rows[kRows];
    Int32Vector accumulators[2][kRows][2];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = opaque(pass.input + panels->input_offset + pass.origins[row + r]);
    RIDGE_UNROLL
    for (int v = 0; v < 4; ++v) {
      const Int32Vector start = load_initial_value<WordFormat::quads>(pass.outputs, panels->packed_column + v * kLanes);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) accumulators[v / 2][r][v % 2] = start;
    }
    const std::byte* weights = first_weights;
    const auto add_word = [&](Index at) RIDGE_INLINE_LAMBDA {
      Int32Vector factors[4];
      RIDGE_UNROLL
      for (int v = 0; v < 4; ++v)
        factors[v] = load_weights<WordFormat::quads>(weights + v / 2 * panel_bytes + v % 2 * kStep / 2);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Int32Vector input = broadcast<WordFormat::quads>(rows[r] + at);
        RIDGE_UNROLL
        for (int v = 0; v < 4; ++v) add_quad_dots(accumulators[v / 2][r][v % 2], input, factors[v]);
      }
      weights += kStep;
    };
    for (Index at : pass.segments) {
      constexpr Index kStride = kUnroll * kWordBytes;
      const Index end = at + pass.segment_words * kWordBytes;
      for (const Index last = opaque(end - kStride); at <= last; at = opaque(at + kStride)) {
        prefetcher.advance();
        RIDGE_UNROLL
        for (int u = 0; u < kUnroll; ++u) add_word(at + u * kWordBytes);
      }
      for (; at < end; at = opaque(at + kWordBytes)) add_word(at);
    }
    finish(pass.outputs, panels[0], row, accumulators[0]);
    finish(pass.outputs, panels[1], row, accumulators[1]);
  }
  fetching = prefetcher;
}

template <WordFormat kFormat, int kRows = tile_rows(kFormat)>
void multiply_any(Index height, const WordPass& pass, const Panel& panel, const std::byte* weights, Range rows,
                  Prefetcher& prefetcher) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_any<kFormat, kRows - 1>(height, pass, panel, weights, rows, prefetcher);
  }
  if (panel.width > kLanes) return multiply<kFormat, kRows, 2>(pass, panel, weights, rows, prefetcher);
  multiply<kFormat, kRows, 1>(pass, panel, weights, rows, prefetcher);
}

template <WordFormat kFormat>
void multiply_panels(const WordPass& pass) {
  // An even split makes 49 rows into tiles of 5 and 6, which both run at full speed; a last tile of 1 would not.
  const Index rows = std::ssize(pass.origins);
  const Index tiles = divide_up(rows, tile_rows(kFormat));
  const Index low = rows / tiles;
  const Index tall_rows = rows % tiles * (low + 1);
  const Index words = std::ssize(pass.segments) * pass.segment_words;
  constexpr Index kUnrolledBytes = kUnroll * kPairLanes * weight_word_bytes(kFormat);
  const std::byte* weights = pass.weights;
  for (std::span<const Panel> panels = pass.panels; !panels.empty();) {
    const Panel& panel = panels[0];
    const Index bytes = words * round_up(panel.width, kLanes) * weight_word_bytes(kFormat);
    const bool two = kTakesTwoPanels<kFormat> && panels.size() > 1 && panels[1].width > kLanes &&
                     panel.width > kLanes && panels[1].input_offset == panel.input_offset && low >= kWordTileRows - 1;
    const Index count = two ? 2 : 1;
    Prefetcher prefetcher(count * kUnrolledBytes, tiles);
    prefetcher.aim(weights + count * bytes, count * bytes);
    if (!two) {
      if (tall_rows > 0) multiply_any<kFormat>(low + 1, pass, panel, weights, {0, tall_rows}, prefetcher);
      multiply_any<kFormat>(low, pass, panel, weights, {tall_rows, rows}, prefetcher);
    } else if constexpr (kTakesTwoPanels<kFormat>) {
      const Index full_rows = low == kWordTileRows ? rows : tall_rows;
      multiply_two_panels<kWordTileRows>(pass, &panel, weights, bytes, {0, full_rows}, prefetcher);
      multiply_two_panels<kWordTileRows - 1>(pass, &panel, weights, bytes, {full_rows, rows}, prefetcher);
    }
    weights += count * bytes;
    panels = panels.subspan(count);
  }
}

template <class Element>
HWY_INLINE void stage_as_floats(const std::byte* from, Index count, std::byte* to) {
  for_overlapping<kLanes>(count, [&](Index i, Index lanes) RIDGE_INLINE_LAMBDA {
    store_first(load_halves(reinterpret_cast<const Element*>(from) + i, lanes), Floats(),
                reinterpret_cast<float*>(to) + i, lanes);
  });
}

void stage_run(WordFormat format, const std::byte* from, Index count, std::byte* to) {
  const auto* bytes = reinterpret_cast<const std::int8_t*>(from);
  if (format == WordFormat::f16_arithmetic || format == WordFormat::bf16_pairs ||
      (format == WordFormat::quads && kQuadOffset == 0)) {
    std::memcpy(to, from, count * input_word_bytes(format) / word_depth(format));
  } else if (format == WordFormat::f16_weights) {
    stage_as_floats<Half>(from, count, to);
  } else if (format == WordFormat::bf16_weights) {
    stage_as_floats<BFloat16>(from, count, to);
  } else if (has_quads(format)) {
    const auto flip = [&](auto tag) RIDGE_INLINE_LAMBDA {
      for_overlapping<hn::MaxLanes(decltype(tag)())>(count, [&](Index i, Index lanes) RIDGE_INLINE_LAMBDA {
        store_first(load_first(tag, bytes + i, lanes) ^ hn::Set(tag, INT8_MIN), tag,
                    reinterpret_cast<std::int8_t*>(to) + i, lanes);
      });
    };
    if (count >= kWordBytes * kLanes) return flip(hn::ScalableTag<std::int8_t>());
    flip(hn::CappedTag<std::int8_t, 16>());
  } else {
    for_overlapping<kShortLanes>(count, [&](Index i, Index lanes) RIDGE_INLINE_LAMBDA {
      store_first(load_shorts(bytes + i, lanes), Shorts(), reinterpret_cast<std::int16_t*>(to) + i, lanes);
    });
  }
}

}  // namespace

void multiply_any_words(const WordPass& pass) {
  if (pass.format == WordFormat::pairs) return multiply_panels<WordFormat::pairs>(pass);
  if (pass.format == WordFormat::byte_pairs) return multiply_panels<WordFormat::byte_pairs>(pass);
  if (pass.format == WordFormat::f16_weights) return multiply_panels<WordFormat::f16_weights>(pass);
  if (pass.format == WordFormat::bf16_weights) return multiply_panels<WordFormat::bf16_weights>(pass);
  if constexpr (kHasOctets) {
    if (pass.format == WordFormat::octets) return multiply_panels<WordFormat::octets>(pass);
  }
  if constexpr (kMayHaveBf16DotProducts) {
    if (pass.format == WordFormat::bf16_pairs) return multiply_panels<WordFormat::bf16_pairs>(pass);
  }
  if constexpr (kMayHaveDotProducts) {
    constexpr WordFormat kOther = RIDGE_NEON ? WordFormat::f16_arithmetic : WordFormat::dot_pairs;
    (pass.format == WordFormat::quads ? multiply_panels<WordFormat::quads> : multiply_panels<kOther>)(pass);
  }
}

void stage_runs(WordFormat format, const void* from, Index runs, Index stride, Index count, std::byte* to) {
  if (stride == count) count *= std::exchange(runs, 1);
  const Index source_step = stride * (is_float(format) ? Index{sizeof(Half)} : 1);
  const Index staged_step = count * input_word_bytes(format) / word_depth(format);
  for (Index run = 0; run < runs; ++run) {
    stage_run(format, static_cast<const std::byte*>(from) + run * source_step, count, to + run * staged_step);
  }
}

bool multiplies_quads() {
  if (HWY_TARGET == HWY_SCALAR || !kMayHaveDotProducts) return kMayHaveDotProducts;
  if (RIDGE_NEON) return has_neon_dot_products();
  return HWY_TARGET == HWY_AVX2 ? has_avx_vnni() : has_avx512_vnni();
}

bool multiplies_bf16_pairs() {
  if (HWY_TARGET == HWY_SCALAR || !kMayHaveBf16DotProducts) return kMayHaveBf16DotProducts;
  return RIDGE_NEON ? has_neon_bf16() : has_avx512_bf16();
}

bool multiplies_octets() { return kHasOctets; }

bool is_neon() { return RIDGE_NEON; }

int offset_in_quads() { return kQuadOffset; }

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(multiply_any_words);
HWY_EXPORT(stage_runs);
HWY_EXPORT(multiplies_quads);
HWY_EXPORT(multiplies_bf16_pairs);
HWY_EXPORT(multiplies_octets);
HWY_EXPORT(is_neon);
HWY_EXPORT(offset_in_quads);

bool has_dot_products(Optimisations optimisations) {
  return optimisations.has(Optimisation::dot_products) && HWY_DYNAMIC_DISPATCH(multiplies_quads)();
}

int quad_offset() { return HWY_DYNAMIC_DISPATCH(offset_in_quads)(); }

WordFormat quickest_pairs(Optimisations optimisations) {
  return has_dot_products(optimisations) && !HWY_DYNAMIC_DISPATCH(is_neon)() ? WordFormat::dot_pairs
                                                                             : WordFormat::pairs;
}

WordFormat quickest_halves() {
  return HWY_DYNAMIC_DISPATCH(is_neon)() && has_neon_halves() ? WordFormat::f16_arithmetic : WordFormat::f16_weights;
}

bool has_bf16_dot_products(Optimisations optimisations) {
  return optimisations.has(Optimisation::dot_products) && HWY_DYNAMIC_DISPATCH(multiplies_bf16_pairs)();
}

bool has_octets() { return HWY_DYNAMIC_DISPATCH(multiplies_octets)(); }

void multiply_words(const WordPass& pass) { HWY_DYNAMIC_DISPATCH(multiply_any_words)(pass); }

void stage_words(WordFormat format, const void* from, Index runs, Index stride, Index count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(stage_runs)(format, from, runs, stride, count, to);
}

}  // namespace ridge::simd
#endif
