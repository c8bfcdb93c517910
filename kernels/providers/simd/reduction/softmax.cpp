#include "kernels/providers/simd/common/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The axis is adjacent in memory, so vectors run along it.
void softmax_along(const float* input, float* output, Index length) {
  Vector largest = splat(input[0]);
  for_vectors(length, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    largest = hn::Max(largest, keep_lanes(access.load(input + i), access, input[0]));
  });
  largest = hn::MaxOfLanes(Floats(), largest);
  Vector sum = splat(0);
  for_vectors(length, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    const Vector power = keep_lanes(falling_exponential(access.load(input + i) - largest), access, 0);
    sum += power;
    access.store(power, output + i);
  });
  const Vector scale = splat(1) / hn::SumOfLanes(Floats(), sum);
  for_vectors(length, [&](Index i, auto access)
                          RIDGE_INLINE_LAMBDA { access.store(access.load(output + i) * scale, output + i); });
}

// The axis has `stride` floats between its positions, and each lane is a softmax of its own.
void softmax_across(const float* input, float* output, Index length, Index stride) {
  for_vectors(stride, [&](Index first, auto access) RIDGE_INLINE_LAMBDA {
    const Index end = length * stride;
    Vector largest = access.load(input + first);
    for (Index i = first; i < end; i += stride) largest = hn::Max(largest, access.load(input + i));
    Vector sum = splat(0);
    for (Index i = first; i < end; i += stride) {
      const Vector power = falling_exponential(access.load(input + i) - largest);
      sum += power;
      access.store(power, output + i);
    }
    const Vector scale = splat(1) / sum;
    for (Index i = first; i < end; i += stride) access.store(access.load(output + i) * scale, output + i);
  });
}

}  // namespace

void softmax_slabs(const float* input, float* output, Index length, Index stride, Range slabs) {
  for (Index start = slabs.begin * length * stride; start < slabs.end * length * stride; start += length * stride) {
    if (stride == 1) {
      softmax_along(input + start, output + start, length);
    } else {
      softmax_across(input + start, output + start, length, stride);
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(softmax_slabs);

KernelPtr prepare(const Softmax& softmax, const Request& request) {
  const Shape& shape = request.problem.output;
  const Layout layout = convenient_layout(request);
  const Index length = shape[softmax.axis];
  const Index stride = layout_strides(shape, layout, layout == Layout::channels_first ? 0 : shape[1])[softmax.axis];
  const Index slabs = element_count(shape) / (length * stride);
  return make_kernel(uniform_traits("three_pass", request.problem, layout),
                     [=, &threads = request.threads](const Binding& buffers) {
                       threads.for_ranges(slabs, 4 * length * stride, [&](Range range) {
                         const auto kernel = HWY_DYNAMIC_DISPATCH(softmax_slabs);
                         kernel(buffers.inputs[0].floats(), buffers.output.floats(), length, stride, range);
                       });
                     });
}

}  // namespace ridge::simd
#endif
