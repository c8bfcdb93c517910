// The norms of a line of adjacent floats: Normalize, LayerNorm and RmsNorm.
#include "kernels/providers/simd/reduction/line_norm.h"

#include <cmath>

#include "kernels/providers/simd/common/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/line_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The mean of map(x). Short runs are added in double, so that a long line loses no accuracy.
template <class Map>
HWY_INLINE float mean_of(const float* line, Index length, const Map& map) {
  constexpr int kSums = 4;
  constexpr Index kLongestRun = 64 * kSums * kLanes;
  double total = 0;
  for (Index i = 0; i < length;) {
    const Index end = std::min(i + kLongestRun, length);
    Vector sums[kSums] = {splat(0), splat(0), splat(0), splat(0)};
    for (; i + kSums * kLanes <= end; i += kSums * kLanes) {
      RIDGE_UNROLL
      for (int s = 0; s < kSums; ++s) sums[s] += map(Whole().load(line + i + s * kLanes));
    }
    for_vectors(end - i, [&](Index rest, auto access) RIDGE_INLINE_LAMBDA {
      sums[0] += keep_lanes(map(access.load(line + i + rest)), access, 0);
    });
    total += hn::GetLane(hn::SumOfLanes(Floats(), (sums[0] + sums[1]) + (sums[2] + sums[3])));
    i = end;
  }
  return static_cast<float>(total * (1 / static_cast<double>(length)));
}

HWY_INLINE float mean_of(const float* line, Index length) {
  return mean_of(line, length, [](Vector x) { return x; });
}

// The variance is taken about the mean, in a second pass, so that a large mean does not swamp it.
HWY_INLINE float variance_of(const float* line, Index length, float mean) {
  return mean_of(line, length, [mean](Vector x) { return (x - splat(mean)) * (x - splat(mean)); });
}

}  // namespace

Standardisation measure_any_line(const float* line, Index length, float epsilon, bool centres) {
  const float mean = centres ? mean_of(line, length) : 0;
  return {mean, 1 / std::sqrt(variance_of(line, length, mean) + epsilon)};
}

// `scales` and `shifts` may be null. Each pass takes a few lines in turn, so that their latencies overlap.
void normalize_lines(const float* input, const float* scales, const float* shifts, float* output, Index length,
                     float epsilon, bool centres, Range lines) {
  constexpr Index kMostLines = 16;
  constexpr Index kFloatsAtOnce = 2048;
  const Index at_once = std::clamp(kFloatsAtOnce / length, Index{2}, kMostLines);
  for (Index first = lines.begin; first < lines.end; first += at_once) {
    const Index count = std::min(at_once, lines.end - first);
    float means[kMostLines];
    float factors[kMostLines];
    for (Index n = 0; n < count; ++n) means[n] = centres ? mean_of(input + (first + n) * length, length) : 0;
    for (Index n = 0; n < count; ++n) factors[n] = variance_of(input + (first + n) * length, length, means[n]);
    for (Index n = 0; n < count; ++n) factors[n] = 1 / std::sqrt(factors[n] + epsilon);
    for (Index n = 0, start = first * length; n < count; ++n, start += length) {
      const Vector mean = splat(means[n]);
      const Vector factor = splat(factors[n]);
      for_vectors(length, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        Vector y = (access.load(input + start + i) - mean) * factor;
        if (scales != nullptr) y *= access.load(scales + i);
        if (shifts != nullptr) y += access.load(shifts + i);
        access.store(y, output + start + i);
      });
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(measure_any_line);
HWY_EXPORT(normalize_lines);

KernelPtr prepare_line_norm(const Request& request, Index axis, float epsilon, bool centres) {
  const Problem& problem = request.problem;
  const Index length = element_count(std::span(problem.output).subspan(axis));
  const Index lines = element_count(problem.output) / length;
  // A scale or a shift that is not one whole line is left to the decomposition.
  for (const Shape& operand : Shapes(problem.inputs).subspan(1)) {
    if (element_count(operand) != length || element_count(std::span(operand).subspan(axis)) != length) {
      decline_operator(problem);
    }
  }
  KernelTraits traits = uniform_traits(centres ? "three_pass" : "two_pass", problem, Layout::channels_first);
  traits.in_place = 0;
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    const auto input = [&](std::size_t i) { return i < buffers.inputs.size() ? buffers.inputs[i].floats() : nullptr; };
    threads.for_ranges(lines, 3 * length, [&](Range own) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(normalize_lines);
      kernel(input(0), input(1), input(2), buffers.output.floats(), length, epsilon, centres, own);
    });
  });
}

}  // namespace

Standardisation measure_line(const float* line, Index length, float epsilon, bool centres) {
  return HWY_DYNAMIC_DISPATCH(measure_any_line)(line, length, epsilon, centres);
}

KernelPtr prepare(const Normalize& normalize, const Request& request) {
  return prepare_line_norm(request, normalize.axis, normalize.epsilon, true);
}

KernelPtr prepare(const LayerNorm& norm, const Request& request) {
  return prepare_line_norm(request, norm.axis, norm.epsilon, true);
}

KernelPtr prepare(const RmsNorm& norm, const Request& request) {
  return prepare_line_norm(request, norm.axis, norm.epsilon, false);
}

}  // namespace ridge::simd
#endif
