#include <algorithm>
#include <vector>

#include "kernels/core/loops.h"
#include "kernels/providers/simd/common/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/rotary.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// Rotates the first `width` features of a row, in pairs that are `distance` apart. The output may be x.
void rotate_features(const float* x, const float* cosines, const float* sines, float* output, Index width,
                     Index distance) {
  if (distance == 1 && kLanes > 1) {
    return for_vectors(width, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Vector pairs = access.load(x + i);
      const Vector swapped = hn::Reverse2(Floats(), pairs);
      const Vector turned = hn::OddEven(swapped, hn::Neg(swapped));
      access.store(hn::MulAdd(turned, access.load(sines + i), pairs * access.load(cosines + i)), output + i);
    });
  }
  for (Index start = 0; start < width; start += 2 * distance) {
    for_vectors(distance, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Index first = start + i;
      const Index second = first + distance;
      const Vector a = access.load(x + first);
      const Vector b = access.load(x + second);
      access.store(hn::NegMulAdd(b, access.load(sines + first), a * access.load(cosines + first)), output + first);
      access.store(hn::MulAdd(a, access.load(sines + second), b * access.load(cosines + second)), output + second);
    });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(rotate_features);

// The loops over the rows of x, with the cosines and the sines as their sources.
std::vector<Loop> loops_over_rows(const Problem& problem) {
  const auto steps = [](const Shape& shape) {
    Shape strides = dense_strides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1 ? 1 : 0;
    return strides;
  };
  Shape rows = problem.output;
  rows.pop_back();
  return make_loops(rows, steps(problem.output), steps(problem.inputs[1]), steps(problem.inputs[2]));
}

}  // namespace

KernelPtr prepare(const Rotary& rotary, const Request& request) {
  const Problem& problem = request.problem;
  const Index features = problem.output.back();
  const Index width = problem.inputs[1].back();
  const Index distance = rotary.interleaved ? 1 : width / 2;
  const Index rows = element_count(problem.output) / features;
  const std::vector<Loop> loops = loops_over_rows(problem);
  KernelTraits traits = uniform_traits("rows", problem, Layout::channels_first);
  traits.in_place = 0;
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    threads.for_ranges(rows, 2 * features, [&](Range own) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(rotate_features);
      const Loop& inner = loops.back();
      for (Index row = own.begin; row < own.end;) {
        const float* cosines = buffers.inputs[1].floats();
        const float* sines = buffers.inputs[2].floats();
        for (Index depth = std::ssize(loops) - 1, rest = row; depth >= 0; rest /= loops[depth--].count) {
          cosines += rest % loops[depth].count * loops[depth].first;
          sines += rest % loops[depth].count * loops[depth].second;
        }
        const Index count = std::min(inner.count - row % inner.count, own.end - row);
        for (Index i = 0; i < count; ++i, ++row) {
          const float* x = buffers.inputs[0].floats() + row * features;
          float* output = buffers.output.floats() + row * features;
          kernel(x, cosines + i * inner.first, sines + i * inner.second, output, width, distance);
          if (output != x) std::copy(x + width, x + features, output + width);
        }
      }
    });
  });
}

}  // namespace ridge::simd
#endif
