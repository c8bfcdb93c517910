#include <cmath>

#include "kernels/providers/simd/common/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/rms_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

void rms_normalize_line(const float* input, const float* scales, float* output, Index length, float epsilon) {
  constexpr Index kLongestRun = 512;  // runs are added in double, so that a long line loses no accuracy
  double squares = 0;
  for (Index start = 0; start < length; start += kLongestRun) {
    Vector sum = splat(0);
    for_vectors(std::min(kLongestRun, length - start), [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Vector x = keep_lanes(access.load(input + start + i), access, 0);
      sum = hn::MulAdd(x, x, sum);
    });
    squares += hn::GetLane(hn::SumOfLanes(Floats(), sum));
  }
  const Vector factor = splat(static_cast<float>(1 / std::sqrt(squares / static_cast<double>(length) + epsilon)));
  for_vectors(length, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    access.store(access.load(input + i) * factor * access.load(scales + i), output + i);
  });
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(rms_normalize_line);

KernelPtr prepare(const RmsNorm& norm, const Request& request) {
  const Problem& problem = request.problem;
  const Index length = element_count(std::span(problem.output).subspan(norm.axis));
  const Index lines = element_count(problem.output) / length;
  // Any other scale than one whole line is left to the decomposition.
  const Shape& scales = problem.inputs[1];
  if (element_count(scales) != length || element_count(std::span(scales).subspan(norm.axis)) != length)
    decline_operator(problem);
  KernelTraits traits = uniform_traits("two_pass", problem, Layout::channels_first);
  traits.in_place = 0;
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    threads.for_ranges(lines, 3 * length, [&](Range own) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(rms_normalize_line);
      for (Index start = own.begin * length; start < own.end * length; start += length) {
        kernel(buffers.inputs[0].floats() + start, buffers.inputs[1].floats(), buffers.output.floats() + start, length,
               norm.epsilon);
      }
    });
  });
}

}  // namespace ridge::simd
#endif
