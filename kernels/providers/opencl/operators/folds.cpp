// Softmax, reductions and normalisation, which reduce each line of values along an axis.
#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "kernels/providers/opencl/formats.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/error.h"

namespace ridge::opencl {
namespace {

// The lines through some axes, with a team of work-items for each, and their program.
struct FoldWork {
  FoldWork(const Request& request, const KernelVariant& variant, ProgramSpec spec, Range axes)
      : session(session_of(request)) {
    constexpr Index kWarp = 32;
    const Shape& shape = request.problem.inputs[0];
    const Index length = element_count(std::span(shape).subspan(axes.begin, axes.size()));
    const Index inner = dense_strides(shape)[axes.end - 1];
    const Index count = element_count(shape) / length;
    spec.group = variant.most_items;
    spec.width = !variant.gpu ? variant.register_width : inner == 1 && spec.types.empty() ? variant.stream_width() : 1;
    program = &session.programs().get(spec);
    // Along a contiguous line, only a team's reads are coalesced. Across interleaved lines, any items' are.
    const Index team = choose_team(session.info(), count, divide_up(length, spec.width),
                                   {inner == 1 ? std::min(kWarp, spec.group) : 1, spec.group});
    lines = {length, inner, team};
    tasks = count * team;
  }

  Session& session;
  Program* program;
  AxisLines lines;
  Index tasks;
};

KernelTraits fold_traits(const Request& request) {
  return uniform_traits("lines", request.problem, Layout::channels_first);
}

// The kernel takes its output, its input and the lines, and then the tuple that `more` makes of the buffers.
template <class More>
KernelPtr make_fold(const Request& request, const KernelVariant& variant, const ProgramSpec& spec, Range axes,
                    const More& more) {
  const Formats formats(request);
  const FoldWork work(request, variant, with_tensors(spec, {{"output", formats.output}, {"input", formats.input(0)}}),
                      axes);
  const auto lay_out = [=](const Binding& buffers) {
    const auto launch = [&](const auto&... rest) {
      return one_launch(work.session, *work.program, work.tasks, formats.output.at(buffers.output),
                        formats.input_at(buffers, 0), work.lines, rest...);
    };
    return std::apply(launch, more(buffers));
  };
  return make_queued_kernel(request, fold_traits(request), lay_out);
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
  std::array<Int, 3> steps{};
  for (std::size_t i = 1; i < problem.inputs.size(); ++i) {
    const Shape& shape = problem.inputs[i];
    if (element_count(shape) == 1) continue;
    if (shape != line)
      fail<Unsupported>("a scale or a shift of {} is neither one line nor one value", shape_text(shape));
    steps.at(i) = 1;
  }
  const Formats formats(request);
  const ProgramSpec spec{.name = "normalise",
                         .defines = {{"CENTRED", centred ? 1 : 0}, {"COEFFICIENTS", std::ssize(problem.inputs) - 1}}};
  return make_fold(request, variant, with_tensors(spec, {{"scale", formats.input(1)}, {"shift", formats.input(2)}}),
                   {axis, std::ssize(line)}, [=](const Binding& buffers) {
                     return std::tuple(epsilon, formats.input_at(buffers, 1), steps[1], formats.input_at(buffers, 2),
                                       steps[2]);
                   });
}

}  // namespace

KernelPtr prepare(const Softmax& softmax, const Request& request, const KernelVariant& variant) {
  return make_fold(request, variant, {"softmax"}, {softmax.axis, softmax.axis + 1},
                   [](const Binding& /*buffers*/) { return std::tuple(); });
}

KernelPtr prepare(const Reduce& reduce, const Request& request, const KernelVariant& variant) {
  const Index length = element_count(request.problem.inputs[0]) / element_count(request.problem.output);
  const float divisor = reduce.kind == Reduce::mean ? static_cast<float>(length) : 1;
  return make_fold(request, variant, {.name = "reduce", .exact = true}, reduce.axes,
                   [=](const Binding& /*buffers*/) { return std::tuple(fold_operation(reduce), divisor); });
}

KernelPtr prepare_integral(const Reduce& reduce, const Request& request, const KernelVariant& variant) {
  const DataType type = request.problem.output_encoding().type;
  const FoldWork work(request, variant, {.name = "reduce_exactly", .types = {{"ELEMENT", type}}}, reduce.axes);
  const auto lay_out = [=](const Binding& buffers) {
    const Steps start{offset_of(buffers.output, type), offset_of(buffers.inputs[0], type)};
    return one_launch(work.session, *work.program, work.tasks, buffers.output, buffers.inputs[0], start, work.lines,
                      fold_operation(reduce));
  };
  return make_queued_kernel(request, fold_traits(request), lay_out);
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
