// Softmax, reductions and normalisation, which reduce each line of values along an axis.
#include <algorithm>
#include <array>
#include <span>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/error.h"

namespace ridge::opencl {
namespace {

// The lines through some axes, with a work-group for each, and their program.
class FoldWork {
 public:
  FoldWork(const Request& request, const KernelVariant& variant, ProgramSpec spec, Range axes)
      : session_(session_of(request)), type_(request.problem.output_encoding().type) {
    const Shape& shape = request.problem.inputs[0];
    spec.group = variant.group();
    spec.width = variant.gpu ? 1 : variant.register_width;
    program_ = &session_.programs().get(spec);
    length_ = element_count(std::span(shape).subspan(axes.begin, axes.size()));
    inner_ = dense_strides(shape)[axes.end - 1];
    tasks_ = element_count(shape) / length_ * spec.group;
  }

  // Every kernel takes its output, its input and the lines, and then `more`.
  template <class... More>
  Launches launch(const Binding& buffers, const More&... more) const {
    const AxisLines lines{offset_of(buffers.inputs[0], type_), offset_of(buffers.output, type_), length_, inner_};
    return one_launch(session_, *program_, tasks_, buffers.output, buffers.inputs[0], lines, more...);
  }

 private:
  Session& session_;
  DataType type_;
  Program* program_;
  Index length_;
  Index inner_;
  Index tasks_;
};

KernelTraits fold_traits(const Request& request) {
  return uniform_traits("lines", request.problem, Layout::channels_first);
}

Int fold_operation(const Reduce& reduce) {
  constexpr std::array kOperations = {kAdd, kAdd, kMax, kMin, kMultiply};
  return kOperations.at(reduce.kind);
}

// The inputs after the first are a scale and a shift.
KernelPtr make_norm(const Request& request, const KernelVariant& variant, Index axis, float epsilon, bool centred) {
  const Problem& problem = request.problem;
  Shape line = problem.output;
  std::fill_n(line.begin(), axis, 1);
  for (const Shape& shape : Shapes(problem.inputs).subspan(1)) {
    if (shape == line || element_count(shape) == 1) continue;
    fail<Unsupported>("a scale or a shift of {} is neither one line nor one value", shape_text(shape));
  }
  const FoldWork work(request, variant,
                      {.name = "normalise",
                       .defines = {{"CENTRED", centred ? 1 : 0}, {"COEFFICIENTS", std::ssize(problem.inputs) - 1}}},
                      {axis, std::ssize(line)});
  return make_queued_kernel(request, fold_traits(request), [=, shapes = problem.inputs](const Binding& buffers) {
    const auto coefficients = [&](std::size_t input) {
      return Coefficients{offset_of(buffers.inputs[input]), element_count(shapes[input]) > 1 ? 1 : 0};
    };
    // The first input stands in for those that are missing.
    const std::size_t scale = shapes.size() > 1 ? 1 : 0;
    const std::size_t shift = shapes.size() > 2 ? 2 : 0;
    return work.launch(buffers, epsilon, buffers.inputs[scale], coefficients(scale), buffers.inputs[shift],
                       coefficients(shift));
  });
}

}  // namespace

KernelPtr prepare(const Softmax& softmax, const Request& request, const KernelVariant& variant) {
  const FoldWork work(request, variant, {"softmax"}, {softmax.axis, softmax.axis + 1});
  return make_queued_kernel(request, fold_traits(request),
                            [=](const Binding& buffers) { return work.launch(buffers); });
}

KernelPtr prepare(const Reduce& reduce, const Request& request, const KernelVariant& variant) {
  const Index length = element_count(request.problem.inputs[0]) / element_count(request.problem.output);
  const float scale = reduce.kind == Reduce::mean ? 1 / static_cast<float>(length) : 1;
  const FoldWork work(request, variant, {"reduce"}, reduce.axes);
  return make_queued_kernel(request, fold_traits(request), [=](const Binding& buffers) {
    return work.launch(buffers, fold_operation(reduce), scale);
  });
}

KernelPtr prepare_integral(const Reduce& reduce, const Request& request, const KernelVariant& variant) {
  const FoldWork work(request, variant,
                      {.name = "reduce_exactly", .types = {{"ELEMENT", request.problem.output_encoding().type}}},
                      reduce.axes);
  return make_queued_kernel(request, fold_traits(request),
                            [=](const Binding& buffers) { return work.launch(buffers, fold_operation(reduce)); });
}

KernelPtr prepare(const Normalize& normalize, const Request& request, const KernelVariant& variant) {
  return make_norm(request, variant, normalize.axis, normalize.epsilon, /*centred=*/true);
}

KernelPtr prepare(const LayerNorm& norm, const Request& request, const KernelVariant& variant) {
  return make_norm(request, variant, norm.axis, norm.epsilon, /*centred=*/true);
}

KernelPtr prepare(const RmsNorm& norm, const Request& request, const KernelVariant& variant) {
  return make_norm(request, variant, norm.axis, norm.epsilon, /*centred=*/false);
}

}  // namespace ridge::opencl
