// Activations and binary arithmetic.
#include "kernels/providers/simd/elementwise/elementwise.h"

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/elementwise/maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_INLINE void combine_rows(const Plane plane, const Activation activation, const Function& function) {
  for (Index row = 0; row < plane.outer.count; ++row) {
    const float* first = plane.first + row * plane.outer.first;
    const float* second = plane.second + row * plane.outer.second;
    float* target = plane.target + row * plane.outer.target;
    for_vectors(plane.inner.count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      Vector result[1][1] = {{function(plane.inner.first == 0 ? splat(*first) : access.load(first + i),
                                       plane.inner.second == 0 ? splat(*second) : access.load(second + i))}};
      activate_in_registers(activation, result);
      access.store(result[0][0], target + i);
    });
    if (!fits_in_registers(activation)) activate_rows(activation, target, 1, 0, plane.inner.count);
  }
}

}  // namespace

void activate_plane(const Activation& activation, const Plane& plane) {
  const float a = activation.a;
  const float b = activation.b;
  const auto hard_sigmoid = [=](Vector x) { return clamp(hn::MulAdd(x, splat(a), splat(b)), 0, 1); };
  switch (activation.kind) {
    case Activation::none: return map_rows(plane, [](Vector x) { return x; });
    case Activation::clamp: return map_rows(plane, [=](Vector x) { return clamp(x, a, b); });
    case Activation::leaky: return map_rows(plane, [=](Vector x) { return scale_negatives(x, splat(a)); });
    case Activation::hard_sigmoid: return map_rows(plane, hard_sigmoid);
    case Activation::hard_swish: return map_rows(plane, [=](Vector x) { return x * hard_sigmoid(x); });
    case Activation::sigmoid:
      return map_rows<kInterleaved>(plane, [](Vector x) RIDGE_INLINE_LAMBDA { return splat(1) / logistic_divisor(x); });
    case Activation::swish:
      return map_rows<kInterleaved>(plane, [](Vector x) RIDGE_INLINE_LAMBDA { return x / logistic_divisor(x); });
    case Activation::tanh: return map_rows(plane, [](Vector x) { return hn::Tanh(Floats(), x); });
    case Activation::exp: return map_rows(plane, [](Vector x) { return exponential(x); });
  }
}

void activate_rows(const Activation& activation, float* values, Index rows, Index stride, Index count) {
  const bool joined = stride == count;
  activate_plane(activation, {{joined ? 1 : rows, stride, stride}, {joined ? rows * count : count}, values, values});
}

void combine_plane(Binary::Kind kind, const Activation& activation, const Plane& plane) {
  switch (kind) {
    case Binary::add: return combine_rows(plane, activation, [](Vector x, Vector y) { return x + y; });
    case Binary::subtract: return combine_rows(plane, activation, [](Vector x, Vector y) { return x - y; });
    case Binary::multiply: return combine_rows(plane, activation, [](Vector x, Vector y) { return x * y; });
    case Binary::divide: return combine_rows(plane, activation, [](Vector x, Vector y) { return x / y; });
    case Binary::max: return combine_rows(plane, activation, [](Vector x, Vector y) { return hn::Max(x, y); });
    case Binary::min: return combine_rows(plane, activation, [](Vector x, Vector y) { return hn::Min(x, y); });
    case Binary::prelu:
      return combine_rows(plane, activation, [](Vector x, Vector y) { return scale_negatives(x, y); });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(activate_plane);
HWY_EXPORT(combine_plane);

// Which input is a channels-last image, if the other has a factor for each of its items and channels, as in
// squeeze-and-excite.
std::optional<std::size_t> gated_image(const Binary& binary, const Request& request) {
  const Problem& problem = request.problem;
  const Shape& shape = problem.output;
  if (binary.kind != Binary::multiply || shape.size() != 4 || shape[2] * shape[3] == 1) return std::nullopt;
  for (const std::size_t image : {0, 1}) {
    if (problem.inputs[image] == shape && problem.inputs[1 - image] == Shape{shape[0], shape[1], 1, 1} &&
        request.arriving[image] == Layout::channels_last)
      return image;
  }
  return std::nullopt;
}

// By lines, so that it can be chained to the layer that reads it.
KernelPtr prepare_gating(std::size_t image, const Request& request) {
  KernelTraits traits = strided_traits("elementwise", request.problem);
  traits.in_place = image;
  const auto body = [image, activation = request.problem.basic_epilogue().activation](
                        const ImagePair& images, const Binding& buffers, Range lines) {
    const Buffer& gates = buffers.inputs[1 - image];
    const Buffer& source = image == 0 ? images.input : buffers.inputs[1];
    for (Index y = lines.begin; y < lines.end; ++y) {
      combine(
          Binary::multiply, activation,
          {.outer = {images.out.width, images.output.pixel_stride, source.pixel_stride, 0},
           .inner = {images.out.channels, 1, 1, 1},
           .target = images.output.line(y),
           .first = image == 0 ? images.input.line(y) : source.floats() + y * images.out.width * source.pixel_stride,
           .second = gates.floats() + y / images.out.height * gates.pixel_stride});
    }
  };
  return make_line_kernel(traits, request, LineKernel::LineTraits{.reads_ring = image == 0}, body);
}

}  // namespace

void activate(const Activation& activation, const Plane& plane) {
  HWY_DYNAMIC_DISPATCH(activate_plane)(activation, plane);
}

void combine(Binary::Kind kind, const Activation& activation, const Plane& plane) {
  HWY_DYNAMIC_DISPATCH(combine_plane)(kind, activation, plane);
}

KernelPtr prepare(const Activation& activation, const Request& request) {
  return make_elementwise(request, [activation](const Plane& plane) { activate(activation, plane); });
}

KernelPtr prepare(const Binary& binary, const Request& request) {
  if (const std::optional<std::size_t> image = gated_image(binary, request)) return prepare_gating(*image, request);
  return make_elementwise(request, [binary, activation = request.problem.basic_epilogue().activation](
                                       const Plane& plane) { combine(binary.kind, activation, plane); });
}

}  // namespace ridge::simd
#endif
