// Element-wise operators and copies, as loop nests.
#include "kernels/providers/opencl/operators/nests.h"

#include <algorithm>
#include <utility>

#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {
namespace {

const PostOps kNoPostOps{Index{kIdentity}};

// With a residual, which only an EpilogueStage has, every tensor is in f32.
Program& elementwise_program(Session& session, const KernelVariant& variant, const Format& output, const Format& first,
                             const Format& second, const PostOps& post_ops) {
  const ProgramSpec spec{.name = "elementwise",
                         .group = variant.group(),
                         .width = variant.stream_width(),
                         .defines = {{"ACTIVATION", activation_option(post_ops, session.info())}},
                         .exact = true};
  return session.programs().get(
      with_tensors(spec, {{"output", output}, {"first", first}, {"second", second}, {"residual", Format()}}));
}

}  // namespace

Patches::Patches(std::vector<Loop> loops, const Steps& start, const KernelVariant& variant) {
  constexpr Index kCpuElements = 4096;
  Loop& inner = loops.back();
  Loop& outer = loops[loops.size() - 2];
  // A CPU transposes element by element, which is quicker in long rows, as in a shuffle of a few groups of channels.
  const bool transposes = std::abs(inner.first) > 1;
  if (!variant.gpu && transposes && inner.count < std::min(outer.count, variant.stream_width()))
    std::swap(inner, outer);
  // It works in square blocks, so that it uses all of every cache line that it reads.
  const Index most_columns = transposes ? 64 : kCpuElements;
  const Index columns = std::min(inner.count, variant.gpu ? variant.stream_width() : most_columns);
  const Index rows = variant.gpu ? 1 : std::clamp(outer.count, Index{1}, kCpuElements / columns);
  const Index layers = variant.gpu ? 1 : kCpuElements / (columns * rows);
  nest = {
      .depth = std::ssize(loops), .patch_columns = columns, .patch_rows = rows, .patch_layers = layers, .start = start};
  tasks = divide_up(inner.count, columns) * divide_up(outer.count, rows);
  for (std::size_t level = 0; level < loops.size(); ++level) {
    const Loop& loop = loops[loops.size() - 1 - level];
    nest.counts[level] = loop.count;
    nest.steps[level] = {loop.target, loop.first, loop.second};
    if (level >= 2) tasks *= divide_up(loop.count, level == 2 ? layers : 1);
  }
}

Copier::Copier(Session& session, const KernelVariant& variant, const Encoding& from, const Encoding& to)
    : session_(session),
      variant_(variant),
      from_(from),
      to_(to),
      program_(from != to ? elementwise_program(session, variant, Format(to), Format(from), Format(from), kNoPostOps)
                          : session.programs().get({.name = "copy",
                                                    .group = variant.group(),
                                                    .width = variant.stream_width(),
                                                    .types = {{"BITS", bits_of(to.type)}}})) {}

Launch Copier::launch(const Move& move, const Buffer& source, const Buffer& target) const {
  if (from_ != to_) {
    const Patches patches(move.loops, {move.target_offset, move.source_offset}, variant_);
    const Operand input = Format(from_).at(source);
    return {session_,     program_,    patches.tasks, Format(to_).at(target), input, input, input,
            patches.nest, Int(kFirst), kNoPostOps};
  }
  const Patches patches(
      move.loops, {offset_of(target, to_.type) + move.target_offset, offset_of(source, to_.type) + move.source_offset},
      variant_);
  Bits filler;
  to_.encode(move.filler, &filler, 0);
  return {session_, program_, patches.tasks, target, source, patches.nest, Int(move.input ? 0 : 1), filler};
}

KernelPtr prepare_elementwise(const Request& request, const KernelVariant& variant) {
  Session& session = session_of(request);
  const Problem& problem = request.problem;
  const Formats formats(request);
  Program& program =
      elementwise_program(session, variant, formats.output, formats.input(0), formats.input(1), formats.post_ops);
  const auto* binary = std::get_if<Binary>(&problem.op);
  const Int operation = binary != nullptr ? Index{binary->kind} : Index{kFirst};
  const KernelTraits traits = elementwise_traits(request);
  return make_queued_kernel(request, traits, [=, &session, &program, layout = traits.output](const Binding& buffers) {
    const Patches patches(elementwise_loops(problem, layout, buffers), {}, variant);
    const Operand second = formats.input_at(buffers, 1);
    return one_launch(session, program, patches.tasks, formats.output.at(buffers.output), formats.input_at(buffers, 0),
                      second, second, patches.nest, operation, formats.post_ops);
  });
}

KernelPtr prepare(const Unary& unary, const Request& request, const KernelVariant& variant) {
  Session& session = session_of(request);
  const Formats formats(request);
  ProgramSpec spec{"unary", variant.group(), variant.stream_width(), {{"KIND", unary.kind}}};
  spec.exact = unary.kind == Unary::sqrt || unary.kind == Unary::reciprocal;
  Program& program =
      session.programs().get(with_tensors(spec, {{"output", formats.output}, {"input", formats.input(0)}}));
  const KernelTraits traits = elementwise_traits(request);
  return make_queued_kernel(request, traits,
                            [=, &session, &program, problem = request.problem](const Binding& buffers) {
                              const Patches patches(elementwise_loops(problem, traits.output, buffers), {}, variant);
                              return one_launch(session, program, patches.tasks, formats.output.at(buffers.output),
                                                formats.input_at(buffers, 0), patches.nest, unary.a);
                            });
}

KernelPtr prepare_movement(const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Movement movement(request);
  const Encoding output = problem.output_encoding();
  std::map<std::optional<std::size_t>, Copier> copiers;  // by the input of a move
  if (std::holds_alternative<Pad>(problem.op))
    copiers.try_emplace(std::nullopt, session_of(request), variant, output, output);
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!is_index_input(problem.op, i))
      copiers.try_emplace(i, session_of(request), variant, problem.input_encoding(i), output);
  }
  return make_queued_kernel(request, movement.traits(), [=](const Binding& buffers) {
    Launches launches;
    for (const Move& move : movement.moves(buffers)) {
      launches.push_back(copiers.at(move.input).launch(move, buffers.inputs[move.input.value_or(0)], buffers.output));
    }
    return launches;
  });
}

EpilogueStage::EpilogueStage(const Request& request, const KernelVariant& variant, Layout layout)
    : session_(session_of(request)), variant_(variant), problem_(request.problem), layout_(layout) {
  if (!request.parameters.bias && problem_.epilogue.empty()) return;
  const std::vector<float> bias = request.parameters.bias_values();
  bias_ = session_.make_constant(std::as_bytes(std::span(bias)));
  program_ =
      &elementwise_program(session_, variant, Format(), Format(), Format(), post_ops_of(problem_.basic_epilogue()));
}

Launches EpilogueStage::bind(const Binding& buffers) const {
  if (program_ == nullptr) return {};
  const Shape& shape = problem_.output;
  const Shape strides = layout_strides(shape, layout_, buffers.output.pixel_stride);
  Shape bias_strides(shape.size());
  bias_strides[std::holds_alternative<Gemm>(problem_.op) ? shape.size() - 1 : 1] = 1;
  const Patches patches(make_loops(shape, strides, strides, bias_strides), {}, variant_);
  const Operand result = Format().at(buffers.output);
  return one_launch(session_, *program_, patches.tasks, result, result, Format().at({.memory = bias_.get()}),
                    Format().at(buffers.inputs.back()), patches.nest, Int(kAdd),
                    post_ops_of(problem_.basic_epilogue()));
}

}  // namespace ridge::opencl
