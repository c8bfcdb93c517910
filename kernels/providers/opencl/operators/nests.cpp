// Element-wise operators and copies, as loop nests.
#include "kernels/providers/opencl/operators/nests.h"

#include <algorithm>

#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {
namespace {

Program& elementwise_program(Session& session, const KernelVariant& variant) {
  return session.programs().get({"elementwise", variant.group(), variant.stream_width()});
}

}  // namespace

Patches::Patches(const std::vector<Loop>& loops, const Steps& start, const KernelVariant& variant) {
  constexpr Index kCpuElements = 4096;
  const Loop& inner = loops.back();
  const Loop& outer = loops[loops.size() - 2];
  // A transposition works in square blocks, so that it uses all of every cache line that it reads.
  const Index most_columns = std::abs(inner.first) > 1 ? 64 : kCpuElements;
  const Index columns = std::min(inner.count, variant.gpu ? variant.stream_width() : most_columns);
  const Index rows = variant.gpu ? 1 : kCpuElements / columns;
  nest = {.depth = std::ssize(loops), .patch_columns = columns, .patch_rows = rows, .start = start};
  tasks = divide_up(inner.count, columns) * divide_up(outer.count, rows);
  for (std::size_t level = 0; level < loops.size(); ++level) {
    const Loop& loop = loops[loops.size() - 1 - level];
    nest.counts[level] = loop.count;
    nest.steps[level] = {loop.target, loop.first, loop.second};
    if (level >= 2) tasks *= loop.count;
  }
}

Copier::Copier(Session& session, const KernelVariant& variant, DataType type)
    : session_(session),
      variant_(variant),
      type_(type),
      program_(session.programs().get({.name = "copy",
                                       .group = variant.group(),
                                       .width = variant.stream_width(),
                                       .types = {{"BITS", bits_of(type)}}})) {}

Launch Copier::launch(const Move& move, const Buffer& source, const Buffer& target) const {
  const Patches patches(move.loops,
                        {offset_of(target, type_) + move.target_offset, offset_of(source, type_) + move.source_offset},
                        variant_);
  Bits filler;
  Encoding{type_}.encode(move.filler, &filler, 0);
  return {session_, program_, patches.tasks, target, source, patches.nest, Int(move.input ? 0 : 1), filler};
}

KernelPtr prepare_elementwise(const Request& request, const KernelVariant& variant) {
  Session& session = session_of(request);
  Program& program = elementwise_program(session, variant);
  const Problem& problem = request.problem;
  const auto* binary = std::get_if<Binary>(&problem.op);
  const Int operation = binary != nullptr ? Index{binary->kind} : Index{kFirst};
  const PostOps post_ops = post_ops_of(binary != nullptr ? problem.basic_epilogue()
                                                         : BasicEpilogue{false, std::get<Activation>(problem.op)});
  const KernelTraits traits = elementwise_traits(request);
  return make_queued_kernel(request, traits, [=, &session, &program, layout = traits.output](const Binding& buffers) {
    const Buffer& first = buffers.inputs.front();
    const Buffer& second = buffers.inputs.back();
    const Patches patches(elementwise_loops(problem, layout, buffers),
                          {offset_of(buffers.output), offset_of(first), offset_of(second)}, variant);
    return one_launch(session, program, patches.tasks, buffers.output, first, second, second, patches.nest, operation,
                      post_ops);
  });
}

KernelPtr prepare(const Unary& unary, const Request& request, const KernelVariant& variant) {
  Session& session = session_of(request);
  Program& program = session.programs().get({"unary", variant.group(), variant.stream_width(), {{"KIND", unary.kind}}});
  const KernelTraits traits = elementwise_traits(request);
  return make_queued_kernel(
      request, traits, [=, &session, &program, problem = request.problem](const Binding& buffers) {
        const Buffer& input = buffers.inputs[0];
        const Patches patches(elementwise_loops(problem, traits.output, buffers),
                              {offset_of(buffers.output), offset_of(input)}, variant);
        return one_launch(session, program, patches.tasks, buffers.output, input, patches.nest, unary.a);
      });
}

KernelPtr prepare_movement(const Request& request, const KernelVariant& variant) {
  const Movement movement(request);
  const Copier copier(session_of(request), variant, request.problem.output_encoding().type);
  return make_queued_kernel(request, movement.traits(), [=](const Binding& buffers) {
    Launches launches;
    for (const Move& move : movement.moves(buffers)) {
      launches.push_back(copier.launch(move, buffers.inputs[move.input.value_or(0)], buffers.output));
    }
    return launches;
  });
}

EpilogueStage::EpilogueStage(const Request& request, const KernelVariant& variant, Layout layout)
    : session_(session_of(request)), variant_(variant), problem_(request.problem), layout_(layout) {
  if (!request.parameters.bias && problem_.epilogue.empty()) return;
  const std::vector<float> bias = request.parameters.bias_values();
  bias_ = session_.make_constant(std::as_bytes(std::span(bias)));
  program_ = &elementwise_program(session_, variant);
}

Launches EpilogueStage::bind(const Binding& buffers) const {
  if (program_ == nullptr) return {};
  const Shape& shape = problem_.output;
  const Shape strides = layout_strides(shape, layout_, buffers.output.pixel_stride);
  Shape bias_strides(shape.size());
  bias_strides[std::holds_alternative<Gemm>(problem_.op) ? shape.size() - 1 : 1] = 1;
  const Index start = offset_of(buffers.output);
  const Patches patches(make_loops(shape, strides, strides, bias_strides), {start, start, 0}, variant_);
  const Buffer& residual = buffers.inputs.back();
  return one_launch(session_, *program_, patches.tasks, buffers.output, buffers.output, *bias_, residual, patches.nest,
                    Int(kAdd), post_ops_of(problem_.basic_epilogue(), place_of(residual)));
}

}  // namespace ridge::opencl
