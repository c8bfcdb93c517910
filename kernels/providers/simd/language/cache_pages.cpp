#include "kernels/providers/simd/language/cache_pages.h"

#include <limits>

#include "kernels/providers/simd/elementwise/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/language/cache_pages.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/language/streaming-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

using language::CachedHead;
using language::QueryGroup;

constexpr Index kMostQueriesAtOnce = 4;

template <class Element>
struct Pages : CachedHead {
  Index padded_features() const { return round_up(features, kPanelWidth); }
  // A token's first feature, in its page.
  Element* key(Index position) const {
    return reinterpret_cast<Element*>(keys) + position / kPanelWidth * features * kPanelWidth + position % kPanelWidth;
  }
  Element* value(Index position, Index panel_feature = 0) const {
    const Index row = position / kPanelWidth * padded_features() + panel_feature + position % kPanelWidth;
    return reinterpret_cast<Element*>(values) + row * kPanelWidth;
  }
};

template <class Element>
void store_token(const CachedHead& head, Index position, const float* key, const float* value) {
  const Pages<Element> pages{head};
  const auto store = [](Vector vector, Element* to) RIDGE_INLINE_LAMBDA {
    if constexpr (std::is_same_v<Element, float>) {
      Whole().store(vector, to);
    } else {
      store_halves(vector, to, kLanes);
    }
  };
  for_vectors(pages.features, [&](Index first, auto access) RIDGE_INLINE_LAMBDA {
    store(access.load(value + first), pages.value(position, first - first % kPanelWidth) + first % kPanelWidth);
    Element rounded[kLanes];
    store(access.load(key + first), rounded);
    Element* const column = pages.key(position) + first * kPanelWidth;
    for (Index i = 0; i < std::min(kLanes, pages.features - first); ++i) column[i * kPanelWidth] = rounded[i];
  });
}

// Turns `count` scores into e^(score - largest), and writes the largest and the total.
void exponentiate(float* scores, Index count, float* largest_and_total) {
  const Index padded = round_up(count, kLanes);
  std::fill(scores + count, scores + padded, -std::numeric_limits<float>::infinity());
  Vector largest = splat(std::numeric_limits<float>::lowest());
  for (Index i = 0; i < padded; i += kLanes) largest = hn::Max(largest, Whole().load(scores + i));
  largest = hn::MaxOfLanes(Floats(), largest);
  Vector total = splat(0);
  for (Index i = 0; i < padded; i += kLanes) {
    const Vector power = falling_exponential(Whole().load(scores + i) - largest);
    Whole().store(power, scores + i);
    total += power;
  }
  largest_and_total[0] = hn::GetLane(largest);
  largest_and_total[1] = hn::GetLane(hn::SumOfLanes(Floats(), total));
}

// Adds rows of the cache, times `kRows` rows of factors, to as many rows of a panel, or puts them there.
template <int kRows, class Element>
HWY_NOINLINE void add_page(const Element* rows, Index count, const float* factors, Index factor_stride, float* to,
                           Index to_stride, bool is_first) {
  const auto place = [&](int i) RIDGE_INLINE_LAMBDA { return to + i / 2 * to_stride + i % 2 * kLanes; };
  Vector sums[kRows][2];
  RIDGE_UNROLL
  for (int i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = is_first ? splat(0) : Whole().load(place(i));
  add_streamed_rows(rows, count, factors, factor_stride, sums);
  RIDGE_UNROLL
  for (int i = 0; i < 2 * kRows; ++i) Whole().store(sums[i / 2][i % 2], place(i));
}

template <class Element>
void attend_to_pages(const CachedHead& head, Range positions, const QueryGroup& group) {
  constexpr std::array kByRows = {add_page<1, Element>, add_page<2, Element>, add_page<3, Element>,
                                  add_page<kMostQueriesAtOnce, Element>};
  const auto add = [&](const Element* rows, Index count, const float* factors, Index factor_stride, float* to,
                       Index to_stride, bool is_first) {
    for (Index first = 0; first < group.count; first += kMostQueriesAtOnce) {
      kByRows[std::min(kMostQueriesAtOnce, group.count - first) - 1](
          rows, count, factors + first * factor_stride, factor_stride, to + first * to_stride, to_stride, is_first);
    }
  };
  const Pages<Element> pages{head};
  const Index scores_stride = round_up(positions.size(), kPanelWidth);
  const Index partial_stride = pages.padded_features() + 2;
  for (Index i = 0; i < positions.size(); i += kPanelWidth) {
    add(pages.key(positions.begin + i), pages.features, group.queries, pages.features, group.scores + i, scores_stride,
        true);
  }
  for (Index query = 0; query < group.count; ++query) {
    exponentiate(group.scores + query * scores_stride, positions.size(),
                 group.partial + query * partial_stride + pages.padded_features());
  }
  for (Index i = 0; i < positions.size(); i += kPanelWidth) {
    for (Index feature = 0; feature < pages.features; feature += kPanelWidth) {
      add(pages.value(positions.begin + i, feature), std::min(kPanelWidth, positions.size() - i), group.scores + i,
          scores_stride, group.partial + feature, partial_stride, i == 0);
    }
  }
}

template <class Element>
void copy_tokens(const CachedHead& head, Range positions, float* keys, float* values, Index stride) {
  constexpr Index kFeaturesAtOnce = 64;
  const Pages<Element> pages{head};
  for (Index position = positions.begin; position < positions.end; ++position, values += stride) {
    for_vectors(pages.features, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      access.store(load_reals(pages.value(position, i - i % kPanelWidth) + i % kPanelWidth), values + i);
    });
  }
  for (Index position = positions.begin; position < positions.end;) {
    const Index column = position % kPanelWidth;
    const Index count = std::min(kPanelWidth - column, positions.end - position);
    for (Index first = 0; first < pages.features; first += kFeaturesAtOnce) {
      const Index features = std::min(kFeaturesAtOnce, pages.features - first);
      const Element* rows = pages.key(position - column) + first * kPanelWidth;
      HWY_ALIGN float widened[kFeaturesAtOnce * kPanelWidth];
      for (Index i = 0; i < features * kPanelWidth; i += kLanes) Whole().store(load_reals(rows + i), widened + i);
      copy_matrix(MatrixSource{widened + column, kPanelWidth}.transposed(), count, features, keys + first, stride);
    }
    position += count;
    keys += count * stride;
  }
}

// The compiler vectorises this, for each step.
template <Index kStep>
void turn_pairs(const float* __restrict firsts, const float* __restrict seconds, const float* __restrict angles,
                Index pairs, float scale, float* __restrict to) {
  for (Index i = 0; i < pairs; ++i) {
    const float cosine = angles[i] * scale;
    const float sine = angles[pairs + i] * scale;
    to[i] = firsts[i * kStep] * cosine - seconds[i * kStep] * sine;
    to[pairs + i] = seconds[i * kStep] * cosine + firsts[i * kStep] * sine;
  }
}

}  // namespace

language::PageFunctions find_page_functions(DataType cache) {
  if (cache == DataType::f16) return {store_token<Half>, attend_to_pages<Half>, copy_tokens<Half>};
  return {store_token<float>, attend_to_pages<float>, copy_tokens<float>};
}

void rotate_one_head(const language::Rotation& rotation, const float* head, const float* angles, float scale,
                     float* to) {
  if (rotation.interleaved) {
    turn_pairs<2>(head, head + 1, angles, rotation.pairs, scale, to);
  } else {
    turn_pairs<1>(head, head + rotation.pairs, angles, rotation.pairs, scale, to);
  }
  for (Index i = 2 * rotation.pairs; i < rotation.features; ++i) to[i] = head[i] * scale;
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(find_page_functions);
HWY_EXPORT(rotate_one_head);

language::PageFunctions language::page_functions(DataType cache) {
  return HWY_DYNAMIC_DISPATCH(find_page_functions)(cache);
}

void language::rotate_head(const Rotation& rotation, const float* head, const float* angles, float scale, float* to) {
  HWY_DYNAMIC_DISPATCH(rotate_one_head)(rotation, head, angles, scale, to);
}

}  // namespace ridge::simd
#endif
