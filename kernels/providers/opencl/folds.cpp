// Softmax, reductions and normalisation, which reduce each line of values along an axis.
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {
namespace {

// The kernel takes its output, its input and the lines through `axes`, and then `more`.
template <class... More>
KernelPtr make_fold(const Request& request, const KernelVariant& variant, const char* name, Range axes,
                    const More&... more) {
  const Shape& shape = request.problem.inputs[0];
  const Index length = element_count(std::span(shape).subspan(axes.begin, axes.size()));
  const Index inner = dense_strides(shape)[axes.end - 1];
  Session& session = session_of(request);
  Program& program = session.programs().get({name, variant.group(), variant.gpu ? 1 : variant.register_width});
  const Index tasks = element_count(shape) / length * program.group;
  return make_queued_kernel(
      request, uniform_traits("lines", request.problem, Layout::channels_first),
      [=, &session, &program](const Binding& buffers) {
        const AxisLines lines{offset_of(buffers.inputs[0]), offset_of(buffers.output), length, inner};
        return one_launch(session, program, tasks, buffers.output, buffers.inputs[0], lines, more...);
      });
}

}  // namespace

KernelPtr prepare(const Softmax& softmax, const Request& request, const KernelVariant& variant) {
  return make_fold(request, variant, "softmax", {softmax.axis, softmax.axis + 1});
}

KernelPtr prepare(const Reduce& reduce, const Request& request, const KernelVariant& variant) {
  constexpr std::array kOperations = {kAdd, kAdd, kMax, kMin, kMultiply};
  const Index length = element_count(request.problem.inputs[0]) / element_count(request.problem.output);
  const float scale = reduce.kind == Reduce::mean ? 1 / static_cast<float>(length) : 1;
  return make_fold(request, variant, "reduce", reduce.axes, Int(kOperations.at(reduce.kind)), scale);
}

KernelPtr prepare(const Normalize& normalize, const Request& request, const KernelVariant& variant) {
  return make_fold(request, variant, "normalise", {normalize.axis, std::ssize(request.problem.output)},
                   normalize.epsilon);
}

}  // namespace ridge::opencl
