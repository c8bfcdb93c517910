#include "bench/validation/output_parts.h"

#include <algorithm>
#include <utility>

#include "graphs/precision/precision.h"
#include "kernels/core/loops.h"
#include "kernels/validation/standalone_kernel.h"

namespace ridge {
namespace {

using Part = OutputParts::Part;

template <class Kind>
bool is_among(Kind kind, std::initializer_list<Kind> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

// Of the node's first output.
Part part_made_by(const Graph& graph, const Node& node, const std::vector<Part>& made) {
  const auto has_indices = [&](ValueId input) { return made[input].indices; };
  if (is_integral(graph.type(node.output()))) return {.indices = std::ranges::any_of(node.inputs, has_indices)};
  if (graph.problem(node).macs() > 0) return {};
  if (std::holds_alternative<Softmax>(node.op)) return {.probabilities = true};
  const std::vector<ValueId> inputs = node.value_inputs();
  Part part{std::ranges::any_of(inputs, [&](ValueId input) { return made[input].approximated; }),
            std::ranges::all_of(inputs, [&](ValueId input) { return made[input].probabilities; })};
  if (const auto* activation = std::get_if<Activation>(&node.op)) {
    if (is_among(activation->kind, {Activation::sigmoid, Activation::hard_sigmoid})) return {true, true};
    part.approximated = part.approximated || is_among(activation->kind, {Activation::swish, Activation::tanh});
    part.probabilities = part.probabilities && activation->kind <= Activation::clamp;
  } else if (const auto* unary = std::get_if<Unary>(&node.op)) {
    return {part.approximated ||
            is_among(unary->kind, {Unary::gelu, Unary::gelu_tanh, Unary::elu, Unary::softplus, Unary::mish})};
  } else if (const auto* binary = std::get_if<Binary>(&node.op)) {
    part.probabilities = part.probabilities && binary->kind != Binary::divide;
  } else if (selects_values(node) || std::holds_alternative<TopK>(node.op) || std::holds_alternative<Cast>(node.op)) {
    part.indices = std::ranges::all_of(inputs, has_indices);
    part.selected = std::holds_alternative<TopK>(node.op) || std::ranges::any_of(node.inputs, has_indices) ||
                    std::ranges::all_of(inputs, [&](ValueId input) { return made[input].selected; });
  } else {
    part.probabilities = false;
  }
  return part;
}

// Whether a node only moves values, to places that are known before it runs.
bool rearranges(const Graph& graph, const Node& node) {
  if (std::holds_alternative<Gather>(node.op))
    return graph.values[node.inputs[Gather::kIndexInput]].constant.has_value();
  return moves_values(node.op) && !std::holds_alternative<Pad>(node.op);
}

// Whether a node leaves each value as it is, but for rounding.
bool keeps_values(const Graph& graph, const Node& node) {
  if (std::holds_alternative<Cast>(node.op)) return !is_integral(graph.type(node.output()));
  return selects_values(node) || is_identity(node) || is_range_clamp(graph, node);
}

// The input whose values stay apart and in their order, if there is one.
std::optional<ValueId> input_kept_in_order(const Graph& graph, const Node& node) {
  if (std::holds_alternative<Binary>(node.op)) {
    const std::size_t varying = graph.values[node.inputs[0]].constant ? 1 : 0;
    const bool whole = graph.shape(node.inputs[varying]) == graph.shape(node.output());
    return whole && graph.values[node.inputs[1 - varying]].constant ? std::optional(node.inputs[varying])
                                                                    : std::nullopt;
  }
  const bool keeps = std::holds_alternative<Reshape>(node.op) || std::holds_alternative<Activation>(node.op) ||
                     std::holds_alternative<Unary>(node.op) || std::holds_alternative<Cast>(node.op);
  return keeps ? std::optional(node.inputs[0]) : std::nullopt;
}

// For each value, how many of the layers and outputs that lead straight to an output read it.
std::vector<int> count_final_readers(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const Port& output : graph.outputs) ++readers[output.value];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (readers[node->output()] == 0) continue;
    if (const std::optional<ValueId> kept = input_kept_in_order(graph, *node)) ++readers[*kept];
    if (!rearranges(graph, *node)) continue;
    for (const ValueId input : node->value_inputs()) ++readers[input];
  }
  return readers;
}

// Finds where each part ends up, by running a node that rearranges values on tensors of part numbers.
OutputParts rearranged(const Graph& graph, const Node& node, const std::vector<OutputParts>& inputs) {
  OutputParts joined{.parts = {}};
  KernelCase work{make_problem(node.op, graph.problem(node).inputs)};
  for (const OutputParts& input : inputs) {
    Tensor& numbers = work.inputs.emplace_back(Tensor{work.problem.inputs[work.inputs.size()]});
    numbers.values.resize(element_count(numbers.shape), static_cast<float>(joined.parts.size()));
    for (std::size_t i = 0; i < input.part_of.size(); ++i) numbers.values[i] += static_cast<float>(input.part_of[i]);
    joined.parts.insert(joined.parts.end(), input.parts.begin(), input.parts.end());
  }
  if (std::holds_alternative<Gather>(node.op))
    work.inputs.push_back(graph.values[node.inputs[Gather::kIndexInput]].constant.value().tensor());
  OutputParts found{.parts = {}};
  std::vector<int> kept_as(joined.parts.size(), -1);  // a slice may leave some out
  for (const float number : reference_output(work).values) {
    const auto part = static_cast<std::size_t>(number);
    if (kept_as[part] < 0) {
      kept_as[part] = static_cast<int>(found.parts.size());
      found.parts.push_back(joined.parts[part]);
    }
    found.part_of.push_back(kept_as[part]);
  }
  return found;
}

}  // namespace

std::vector<OutputParts> find_output_parts(const Graph& graph) {
  std::vector<int> readers = count_final_readers(graph);
  std::vector<Part> made(graph.values.size());
  std::vector<OutputParts> traced(graph.values.size());
  const auto take = [&](ValueId value) {
    OutputParts found = --readers[value] > 0 ? traced[value] : std::move(traced[value]);
    if (found.part_of.empty()) found.parts = {made[value]};
    return found;
  };
  for (const Node& node : graph.nodes) {
    made[node.output()] = part_made_by(graph, node, made);
    if (std::holds_alternative<TopK>(node.op)) made[node.outputs[1]].indices = true;
    if (readers[node.output()] == 0) continue;
    if (const std::optional<ValueId> kept = input_kept_in_order(graph, node)) {
      traced[node.output()] = take(*kept);
      if (!keeps_values(graph, node)) std::ranges::fill(traced[node.output()].parts, made[node.output()]);
    } else if (const std::vector<ValueId> sources = node.value_inputs();
               rearranges(graph, node) && (sources.size() > 1 || !traced[sources[0]].part_of.empty())) {
      std::vector<OutputParts> inputs(sources.size());
      std::ranges::transform(sources, inputs.begin(), take);
      traced[node.output()] = rearranged(graph, node, inputs);
    }
  }
  std::vector<OutputParts> all(graph.outputs.size());
  std::ranges::transform(graph.outputs, all.begin(), take, &Port::value);
  return all;
}

}  // namespace ridge
