// The operators that work along the lines of a dense tensor.
#include "kernels/providers/c/kernels.h"

namespace ridge::c {
namespace {

StructValue lines_of(const Shape& shape, Range axes) {
  const Index length = element_count(std::span(shape).subspan(axes.begin, axes.size()));
  return StructValue()
      .set("count", element_count(shape) / length)
      .set("length", length)
      .set("step", dense_strides(shape)[axes.end - 1]);
}

KernelPtr make_line_kernel(const KernelTraits& traits, const char* routine, const Argument& shape,
                           const std::optional<Argument>& last = {}) {
  return make_calling_kernel(traits, [=](const Binding& buffers) -> Calls {
    Call call(routine, {shape, buffers.output.data, buffers.inputs[0].data});
    if (last) call.arguments.push_back(*last);
    return {call};
  });
}

KernelTraits in_place_traits(const Problem& problem, Layout layout) {
  KernelTraits traits = uniform_traits("lines", problem, layout);
  traits.in_place = 0;
  return traits;
}

}  // namespace

KernelPtr prepare(const Softmax& softmax, const Request& request) {
  const Shape& shape = request.problem.output;
  const Layout layout = softmax.axis == 1 ? convenient_layout(request) : Layout::channels_first;
  const StructValue lines = layout == Layout::channels_first
                                ? lines_of(shape, {softmax.axis, softmax.axis + 1})
                                : lines_of({element_count(shape) / shape[1], shape[1]}, {1, 2});
  return make_line_kernel(in_place_traits(request.problem, layout), "softmax_f32",
                          make_data("shape", "lines", {lines}));
}

KernelPtr prepare(const Reduce& reduce, const Request& request) {
  const StructValue shape =
      StructValue().set("l", lines_of(request.problem.inputs[0], reduce.axes)).set("kind", reduce.kind);
  return make_line_kernel(uniform_traits("lines", request.problem, Layout::channels_first), "reduce_f32",
                          make_data("shape", "reduction", {shape}));
}

KernelPtr prepare(const Normalize& normalize, const Request& request) {
  const Shape& shape = request.problem.output;
  return make_line_kernel(in_place_traits(request.problem, Layout::channels_first), "normalize_f32",
                          make_data("shape", "lines", {lines_of(shape, {normalize.axis, std::ssize(shape)})}),
                          make_data("epsilon", std::vector{normalize.epsilon}));
}

}  // namespace ridge::c
