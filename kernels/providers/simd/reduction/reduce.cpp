// Reductions, and the normalisation that is made of them.
#include <cmath>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Combines term(i) over `terms`. Pairwise summation of a long run keeps the rounding error small.
template <class Combine, class Term>
Vector fold(Range terms, const Combine& combine, const Term& term) {
  constexpr Index kLongestRun = 256;
  if (terms.size() > kLongestRun) {
    return combine(fold(terms.piece(0, 2), combine, term), fold(terms.piece(1, 2), combine, term));
  }
  Vector result = term(terms.begin);
  for (Index i = terms.begin + 1; i < terms.end; ++i) result = combine(result, term(i));
  return result;
}

// Combines adjacent floats. `neutral` is the identity of `combine`.
template <class Combine>
HWY_INLINE float fold_line(const float* line, Index length, float neutral, const Combine& combine) {
  const Index whole = length / kLanes;
  Vector result = splat(neutral);
  if (whole > 0) result = fold({0, whole}, combine, [&](Index i) { return Whole().load(line + i * kLanes); });
  if (const Part rest{length % kLanes}; rest.count > 0) {
    result = combine(result, keep_lanes(rest.load(line + whole * kLanes), rest, neutral));
  }
  HWY_ALIGN float lanes[kLanes];
  hn::Store(result, Floats(), lanes);
  result = splat(lanes[0]);
  for (Index i = 1; i < kLanes; ++i) result = combine(result, splat(lanes[i]));
  return hn::GetLane(result);
}

// The input is [outer, length, inner], and `outputs` count through [outer, inner].
template <class Combine>
HWY_INLINE void reduce_with(const float* input, float* output, Index length, Index inner, Range outputs, float neutral,
                            float scale, const Combine& combine) {
  for (Index position = outputs.begin; position < outputs.end;) {
    const float* first = input + position / inner * length * inner + position % inner;
    if (inner == 1) {
      output[position++] = scale * fold_line(first, length, neutral, combine);
      continue;
    }
    const Index count = std::min(inner - position % inner, outputs.end - position);
    for_vectors(count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Vector result = fold({0, length}, combine, [&](Index k) { return access.load(first + k * inner + i); });
      access.store(result * splat(scale), output + position + i);
    });
    position += count;
  }
}

}  // namespace

void reduce_range(Reduce::Kind kind, const float* input, float* output, Index length, Index inner, Range outputs) {
  const auto with = [&](float neutral, float scale, const auto& combine) RIDGE_INLINE_LAMBDA {
    reduce_with(input, output, length, inner, outputs, neutral, scale, combine);
  };
  switch (kind) {
    case Reduce::sum:
    case Reduce::mean:
      return with(0, kind == Reduce::mean ? 1 / static_cast<float>(length) : 1,
                  [](Vector x, Vector y) { return x + y; });
    case Reduce::max: return with(-INFINITY, 1, [](Vector x, Vector y) { return hn::Max(x, y); });
    case Reduce::min: return with(INFINITY, 1, [](Vector x, Vector y) { return hn::Min(x, y); });
    case Reduce::product: return with(1, 1, [](Vector x, Vector y) { return x * y; });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(reduce_range);

KernelPtr prepare(const Reduce& reduce, const Request& request) {
  const Shape& shape = request.problem.inputs[0];
  // Channels-last order keeps the channels, and the pixels, together.
  const bool stays = reduce.axes.begin >= 2 || (reduce.axes.begin == 1 && reduce.axes.end == 2);
  const Layout layout = stays ? convenient_layout(request) : Layout::channels_first;
  const Index outputs = element_count(request.problem.output);
  const Index length = element_count(shape) / outputs;
  const Index inner = dense_stride(shape, layout, reduce.axes.end - 1);
  return make_kernel(uniform_traits("pairwise", request.problem, layout),
                     [=, &threads = request.threads](const Binding& buffers) {
                       threads.for_ranges(outputs, length, [&](Range range) {
                         const auto kernel = HWY_DYNAMIC_DISPATCH(reduce_range);
                         kernel(reduce.kind, buffers.inputs[0].floats(), buffers.output.floats(), length, inner, range);
                       });
                     });
}

}  // namespace ridge::simd
#endif
