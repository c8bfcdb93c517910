// Gather, Scatter and TopK, which take or give positions along an axis.
#include <algorithm>
#include <array>

#include "kernels/core/loops.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/providers/opencl/operators/nests.h"

namespace ridge::opencl {
namespace {

// The stride of an axis in a tensor without gaps.
Index inner_size(const Shape& shape, Layout layout, Index axis) {
  return layout_strides(shape, layout, layout == Layout::channels_last ? shape[1] : 0)[axis];
}

// How many neighbouring elements a task moves.
Index span_of(const KernelVariant& variant) { return variant.gpu ? 1 : 4096; }

// Constant indices are checked now, and others by the kernel.
IndexCheck check_indices(const Request& request, std::size_t input, Index size) {
  const auto constant = request.parameters.constant_inputs.find(input);
  if (constant == request.parameters.constant_inputs.end()) return {.awaited = true};
  for (const Index index : constant->second.integers()) Gather::position(index, size);
  return {.awaited = false};
}

}  // namespace

KernelPtr prepare(const Gather& gather, const Request& request, const KernelVariant& variant) {
  constexpr std::size_t kMostCopies = 8;  // each is a launch
  const Problem& problem = request.problem;
  const Shape& shape = problem.inputs[0];
  Session& session = session_of(request);
  const auto constant = request.parameters.constant_inputs.find(Gather::kIndexInput);
  if (constant != request.parameters.constant_inputs.end() &&
      (!session.programs().has(DataType::i64) ||
       gather.runs(constant->second.integers(), shape).size() <= kMostCopies)) {
    return prepare_movement(request, variant);
  }

  const Index size = shape[gather.axis];
  const IndexCheck check = check_indices(request, Gather::kIndexInput, size);
  const DataType type = problem.output_encoding().type;
  Program& program = session.programs().get(
      {.name = "lookup", .group = variant.group(), .types = {{"BITS", bits_of(type)}, {"INDEX", DataType::i64}}});
  KernelTraits traits = uniform_traits("lookup", problem, convenient_layout(request));
  traits.inputs[Gather::kIndexInput] = Layout::channels_first;
  const Index inner = inner_size(shape, traits.output, gather.axis);
  const Index count = problem.output[gather.axis];
  const Index total = element_count(problem.output);
  const Index span = span_of(variant);
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Buffer& table = buffers.inputs[0];
    const Buffer& indices = buffers.inputs[Gather::kIndexInput];
    const Indexing indexing{
        offset_of(table, type), offset_of(indices, DataType::i64), offset_of(buffers.output, type), size, count, inner};
    return one_launch(session, program, divide_up(total, span), buffers.output, table, indices, check, indexing,
                      Int(span), Int(total));
  });
}

KernelPtr prepare(const Scatter& scatter, const Request& request, const KernelVariant& variant) {
  constexpr std::array kOperations = {kSecond, kAdd, kMultiply, kMax, kMin};
  const Problem& problem = request.problem;
  const DataType type = problem.output_encoding().type;
  const Index size = problem.output[0];
  const Index total = element_count(problem.output);
  const Index count = problem.inputs[Scatter::kIndexInput][0];
  const IndexCheck check = check_indices(request, Scatter::kIndexInput, size);
  Session& session = session_of(request);
  Program& program = session.programs().get(
      {.name = "scatter_rows", .group = variant.group(), .types = {{"ELEMENT", type}, {"INDEX", DataType::i64}}});
  const Copier copier(session, variant, {type}, {type});
  const Int operation = kOperations.at(scatter.kind);
  const Index span = span_of(variant);
  KernelTraits traits = uniform_traits("rows", problem, Layout::channels_first);
  traits.in_place = 0;
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Buffer& table = buffers.output;
    const Buffer& indices = buffers.inputs[Scatter::kIndexInput];
    const Buffer& rows = buffers.inputs[2];
    Launches launches;
    if (const Buffer& before = buffers.inputs[0]; before.memory != table.memory || before.offset != table.offset) {
      launches.push_back(copier.launch({.input = 0, .loops = make_loops({total}, {1}, {1})}, before, table));
    }
    const Indexing indexing{
        offset_of(table, type), offset_of(indices, DataType::i64), offset_of(rows, type), size, count, total / size};
    launches.emplace_back(session, program, divide_up(total / size, span), table, rows, indices, check, indexing,
                          Int(span), operation);
    return launches;
  });
}

KernelPtr prepare(const TopK& top, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Shape& shape = problem.inputs[0];
  const DataType type = problem.output_encoding().type;
  KernelTraits traits = uniform_traits("heap", problem, convenient_layout(request));
  const Index length = shape[top.axis];
  const Index inner = inner_size(shape, traits.output, top.axis);
  const Index lines = element_count(shape) / length;
  // Where the lines are long and few, a whole work-group shares each.
  const Index team = length >= lines ? variant.group() : 1;
  Session& session = session_of(request);
  Program& program = session.programs().get({.name = "top_k",
                                             .group = variant.group(),
                                             .defines = {{"TEAM", team}},
                                             .types = {{"ELEMENT", type}, {"INDEX", DataType::i64}}});
  traits.scratch_bytes = stored_size(DataType::i32, lines * team * std::min(divide_up(length, team), top.count));
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Buffer& positions = buffers.more_outputs[0];
    const Steps start{offset_of(buffers.output, type), offset_of(buffers.inputs[0], type)};
    return one_launch(session, program, lines * team, buffers.output, buffers.inputs[0], start,
                      AxisLines{length, inner, team}, positions, Int(offset_of(positions, DataType::i64)),
                      buffers.scratch, Int(offset_of(buffers.scratch, DataType::i32)), Int(top.count),
                      Int(top.largest ? 1 : 0));
  });
}

}  // namespace ridge::opencl
