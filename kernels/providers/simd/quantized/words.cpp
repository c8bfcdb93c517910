#include "kernels/providers/simd/quantized/words.h"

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

template <Words kWords>
using Sum = std::conditional_t<is_real(kWords), Vector, Sums>;

template <Words kWords>
HWY_INLINE Sum<kWords> load_weights(const std::byte* from) {
  if constexpr (kWords == Words::halves) {
    return load_halves(reinterpret_cast<const Half*>(from));
  } else if constexpr (kWords == Words::byte_pairs) {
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

// Adds the word at `offset` of each row, times one row of a panel.
template <Words kWords, int kRows, int kVectors>
HWY_INLINE void add_words(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                          Sum<kWords> (&sums)[kRows][kVectors]) {
  Sum<kWords> factors[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v)
    factors[v] = load_weights<kWords>(weights + v * kLanes * weight_word_bytes(kWords));
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    hn::TFromV<Sum<kWords>> word;
    std::memcpy(&word, rows[r] + offset, sizeof(word));
    const Sum<kWords> input = hn::Set(hn::DFromV<Sum<kWords>>(), word);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kWords == Words::halves) {
        add_product(sums[r][v], input, factors[v]);
      } else if constexpr (kWords == Words::quads) {
        add_quad_dots(sums[r][v], input, factors[v]);
      } else if constexpr (kWords == Words::dot_pairs) {
        add_pair_dots(sums[r][v], input, factors[v]);
      } else {
        add_pair_products(sums[r][v], input, factors[v]);
      }
    }
  }
}

// Adds kUnroll words of each row.
template <Words kWords, int kRows, int kVectors>
HWY_INLINE void add_unrolled(const std::byte* const (&rows)[kRows], Index offset, const std::byte* weights,
                             Sum<kWords> (&sums)[1][kRows][kVectors]) {
#if RIDGE_NEON
  if constexpr (kWords == Words::quads) return add_quads_by_lane(rows, offset, weights, sums);
#endif
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kWords);
  RIDGE_UNROLL
  for (int u = 0; u < kUnroll; ++u) add_words<kWords>(rows, offset + u * kWordBytes, weights + u * kStep, sums[0]);
}

// One row uses each weight once, so memory sets the pace, and it is quicker when read in several streams.
// Returns the words that it has added.
template <Words kWords, int kVectors>
HWY_INLINE Index add_streams(const std::byte* const (&rows)[1], Index offset, Index words, const std::byte* weights,
                             Sum<kWords> (&sums)[1][kVectors]) {
  constexpr int kStreams = 8;
  constexpr int kSets = 4;
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kWords);
  Sum<kWords> sets[kSets][1][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kSets * kVectors; ++i) sets[i / kVectors][0][i % kVectors] = hn::Zero(hn::DFromV<Sum<kWords>>());
  const Index share = words / kStreams;
  for (Index i = 0; i < share; ++i) {
    RIDGE_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      add_words<kWords>(rows, offset + (s * share + i) * kWordBytes, weights + (s * share + i) * kStep,
                        sets[s % kSets]);
    }
  }
  RIDGE_UNROLL
  for (int i = 0; i < kSets * kVectors; ++i) sums[0][i % kVectors] += sets[i / kVectors][0][i % kVectors];
  return kStreams * share;
}

template <int kRows, int kVectors>
HWY_INLINE void finish(const Outputs& outputs, const Panel& panel, Index row, Vector (&sums)[kRows][kVectors]) {
  const Half* residual = static_cast<const Half*>(outputs.residual);
  Half* output = static_cast<Half*>(outputs.data) + row * outputs.stride + panel.column;
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, output = opaque(output + outputs.stride)) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Index count = v + 1 < kVectors ? kLanes : panel.width - v * kLanes;
      if (residual != nullptr) {
        sums[r][v] += load_halves(residual + (row + r) * outputs.residual_stride + panel.column + v * kLanes, count);
      }
      store_halves(clamp(sums[r][v], outputs.low, outputs.high), output + v * kLanes, count);
    }
  }
}

// Out of line, since few layers have real outputs or a ragged last panel.
template <int kVectors>
HWY_NOINLINE void finish_slowly(const Outputs& outputs, const Panel& panel, Range rows, const Sums (*sums)[kVectors]) {
  const Requantizer<kVectors> requantizer(outputs, panel.packed_column);
  for (Index row = rows.begin; row < rows.end; ++row, ++sums) {
    const Index position = row * outputs.stride + panel.column;
    if (outputs.precision == Precision::f32) {
      requantizer.store(*sums, static_cast<float*>(outputs.data) + position, panel.width);
    } else {
      requantizer.store(*sums, static_cast<std::int8_t*>(outputs.data) + position, panel.width);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish(const Outputs& outputs, const Panel& panel, Index row, Sums (&sums)[kRows][kVectors]) {
  if (outputs.starts == nullptr) {
    std::int32_t* output = static_cast<std::int32_t*>(outputs.data) + row * outputs.stride + panel.packed_column;
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r, output = opaque(output + outputs.stride)) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) hn::Store(sums[r][v], Integers(), output + v * kLanes);
    }
  } else if (outputs.tame && panel.width == kVectors * kLanes) {
    std::int8_t* output = static_cast<std::int8_t*>(outputs.data) + row * outputs.stride + panel.column;
    Requantizer<kVectors>(outputs, panel.packed_column).store_rows(sums, output, outputs.stride);
  } else {
    Sums spilled[kRows][kVectors];
    RIDGE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) spilled[i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
    finish_slowly<kVectors>(outputs, panel, {row, row + kRows}, spilled);
  }
}

template <Words kWords>
HWY_INLINE Sum<kWords> load_start(const Outputs& outputs, Index column) {
  if constexpr (is_real(kWords)) {
    return Whole().load(outputs.offsets + column);
  } else {
    return outputs.starts != nullptr ? hn::LoadU(Integers(), outputs.starts + column) : hn::Zero(Integers());
  }
}

// Moves `weights` on past those that it has used.
template <Words kWords, int kRows, int kVectors>
HWY_INLINE void add_segment(const std::byte* const (&rows)[kRows], Index at, Index words, const std::byte*& weights,
                            Prefetcher& prefetcher, Sum<kWords> (&sums)[1][kRows][kVectors]) {
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kWords);
  const Index end = at + words * kWordBytes;
  if constexpr (kRows == 1) {
    const Index done = add_streams<kWords>(rows, at, words, weights, sums[0]);
    at += done * kWordBytes;
    weights += done * kStep;
  } else {
    constexpr Index kStride = kUnroll * kWordBytes;
    for (const Index last = opaque(end - kStride); at <= last; at = opaque(at + kStride), weights += kUnroll * kStep) {
      prefetcher.advance();
      add_unrolled<kWords>(rows, at, weights, sums);
    }
  }
  for (; at < end; at = opaque(at + kWordBytes), weights += kStep) add_words<kWords>(rows, at, weights, sums[0]);
}

// Tiles of one height against one panel, which stays in L1 while the next is fetched.
template <Words kWords, int kRows, int kVectors>
HWY_NOINLINE void multiply(const WordPass& pass, const Panel& panel, const std::byte* first_weights, Range own_rows,
                           Prefetcher& fetching) {
  constexpr Index kStep = kVectors * kLanes * weight_word_bytes(kWords);
  Prefetcher prefetcher = fetching;
  for (Index row = own_rows.begin; row < own_rows.end; row += kRows) {
    const std::byte* rows[kRows];
    Sum<kWords> set[1][kRows][kVectors];
    auto& sums = set[0];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = opaque(pass.input + panel.input_offset + pass.origins[row + r]);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Sum<kWords> start = load_start<kWords>(pass.outputs, panel.packed_column + v * kLanes);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = start;
    }
    const std::byte* weights = first_weights;
    for (Index at : pass.segments) {
      if constexpr (kWords == Words::half_sums) {
#if RIDGE_NEON
        add_in_halves(rows, at, pass.segment_words, weights, sums);
#endif
        weights += pass.segment_words * kStep;
      } else {
        add_segment<kWords>(rows, at, pass.segment_words, weights, prefetcher, set);
      }
    }
    finish(pass.outputs, panel, row, sums);
  }
  fetching = prefetcher;
}

template <Words kWords, int kRows = kWordTileRows>
void multiply_any(Index height, const WordPass& pass, const Panel& panel, const std::byte* weights, Range rows,
                  Prefetcher& prefetcher) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_any<kWords, kRows - 1>(height, pass, panel, weights, rows, prefetcher);
  }
  if (panel.width > kLanes) return multiply<kWords, kRows, 2>(pass, panel, weights, rows, prefetcher);
  multiply<kWords, kRows, 1>(pass, panel, weights, rows, prefetcher);
}

template <Words kWords>
void multiply_panels(const WordPass& pass) {
  // Even tiles make 49 rows into some of 5 and 6, which both run at full speed; a last tile of 1 would not.
  const Index rows = std::ssize(pass.origins);
  const Index tiles = divide_up(rows, kWordTileRows);
  const Index low = rows / tiles;
  const Index tall_rows = rows % tiles * (low + 1);
  const Index words = std::ssize(pass.segments) * pass.segment_words;
  constexpr Index kUnrolledBytes = kUnroll * kPairLanes * weight_word_bytes(kWords);
  const Index fetch_step = std::min(divide_up(kUnrolledBytes, tiles), kCacheLine);
  const std::byte* weights = pass.weights;
  for (const Panel& panel : pass.panels) {
    const std::byte* next = weights + words * round_up(panel.width, kLanes) * weight_word_bytes(kWords);
    Prefetcher prefetcher{next, fetch_step};
    if (tall_rows > 0) multiply_any<kWords>(low + 1, pass, panel, weights, {0, tall_rows}, prefetcher);
    multiply_any<kWords>(low, pass, panel, weights, {tall_rows, rows}, prefetcher);
    weights = next;
  }
}

void stage_run(Words words, const std::byte* from, Index count, std::byte* to) {
  const auto* bytes = reinterpret_cast<const std::int8_t*>(from);
  if (words == Words::half_sums || (words == Words::quads && kQuadOffset == 0)) {
    std::memcpy(to, from, count * input_word_bytes(words) / word_depth(words));
  } else if (words == Words::halves) {
    for_overlapping<kLanes>(count, [&](Index i, Index lanes) RIDGE_INLINE_LAMBDA {
      store_first(load_halves(reinterpret_cast<const Half*>(from) + i, lanes), Floats(),
                  reinterpret_cast<float*>(to) + i, lanes);
    });
  } else if (words == Words::quads) {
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
  if (pass.words == Words::pairs) return multiply_panels<Words::pairs>(pass);
  if (pass.words == Words::byte_pairs) return multiply_panels<Words::byte_pairs>(pass);
  if (pass.words == Words::halves) return multiply_panels<Words::halves>(pass);
  if constexpr (kMayHaveDotProducts) {
    constexpr Words kOther = RIDGE_NEON ? Words::half_sums : Words::dot_pairs;
    (pass.words == Words::quads ? multiply_panels<Words::quads> : multiply_panels<kOther>)(pass);
  }
}

void stage_runs(Words words, const void* from, Index runs, Index stride, Index count, std::byte* to) {
  if (stride == count) count *= std::exchange(runs, 1);
  const Index source_step = stride * (is_real(words) ? Index{sizeof(Half)} : 1);
  const Index staged_step = count * input_word_bytes(words) / word_depth(words);
  for (Index run = 0; run < runs; ++run) {
    stage_run(words, static_cast<const std::byte*>(from) + run * source_step, count, to + run * staged_step);
  }
}

bool multiplies_quads() {
  if (HWY_TARGET == HWY_SCALAR || !kMayHaveDotProducts) return kMayHaveDotProducts;
  if (RIDGE_NEON) return has_neon_dot_products();
  return HWY_TARGET == HWY_AVX2 ? has_avx_vnni() : has_avx512_vnni();
}

bool is_neon() { return RIDGE_NEON; }

int offset_in_quads() { return kQuadOffset; }

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(multiply_any_words);
HWY_EXPORT(stage_runs);
HWY_EXPORT(multiplies_quads);
HWY_EXPORT(is_neon);
HWY_EXPORT(offset_in_quads);

bool has_dot_products(Optimisations optimisations) {
  return optimisations.has(Optimisation::dot_products) && HWY_DYNAMIC_DISPATCH(multiplies_quads)();
}

int quad_offset() { return HWY_DYNAMIC_DISPATCH(offset_in_quads)(); }

Words quickest_pairs(Optimisations optimisations) {
  return has_dot_products(optimisations) && !HWY_DYNAMIC_DISPATCH(is_neon)() ? Words::dot_pairs : Words::pairs;
}

Words quickest_halves() {
  return HWY_DYNAMIC_DISPATCH(is_neon)() && has_neon_halves() ? Words::half_sums : Words::halves;
}

void multiply_words(const WordPass& pass) { HWY_DYNAMIC_DISPATCH(multiply_any_words)(pass); }

void stage_words(Words words, const void* from, Index runs, Index stride, Index count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(stage_runs)(words, from, runs, stride, count, to);
}

}  // namespace ridge::simd
#endif
