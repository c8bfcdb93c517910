#include "graphs/ir/rewriting.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ridge {
namespace {

// Gives the replacement of an int8 value the same quantisation. A value older than `first_new` has other readers, so an
// identity is added to carry it.
ValueId stored_as(Builder& builder, ValueId made, const Value& model, ValueId first_new) {
  std::vector<Value>& values = builder.graph().values;
  if (!model.is_quantized() || values[made].encoding() == model.encoding()) return made;
  if (made < first_new || values[made].constant || values[made].is_quantized())
    made = builder.add(Activation(), {made});
  values[made].type = model.type;
  values[made].quantization = model.quantization;
  return made;
}

// What replaces a node in f16 or bf16 is in that type too. The exception is the inside of a norm, or of any other
// composite operator without matrix products: a kernel would keep that in f32, and a square in f16 overflows at 256.
void store_parts_in_16_bits(Graph& graph, const Node& node, ValueId first_new) {
  const DataType type = graph.type(node.output());
  if (!is_16_bit(precision_of(type)) || (is_composite(node.op) && graph.problem(node).macs() == 0)) return;
  for (Value& value : std::span(graph.values).subspan(first_new)) {
    if (!value.constant && !is_integral(value.type)) value.type = type;
  }
}

std::optional<ValueId> try_rule(const Rule& rule, Builder& builder, const Node& node,
                                const std::vector<ValueId>& inputs) {
  if (!rule || is_identity(node) || !node.epilogue.empty() || node.outputs.size() > 1) return std::nullopt;
  return rule(builder, node, inputs);
}

}  // namespace

std::vector<ValueId> replay(Builder& builder, const Graph& graph, const std::vector<ValueId>& inputs,
                            const Rule& rule) {
  std::map<ValueId, ValueId> made;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = graph.values[graph.inputs[i].value];
    builder.start_layer(input.name);
    made[graph.inputs[i].value] = stored_as(builder, inputs[i], input, builder.graph().values.size());
  }
  const auto counterpart = [&](ValueId value) {
    if (!made.contains(value)) {
      const Value& source = graph.values[value];
      made[value] = builder.constant(source.constant.value());
      if (source.is_weight) builder.graph().values[made[value]].quantization = source.quantization;
    }
    return made[value];
  };
  for (const Node& node : graph.nodes) {
    builder.start_layer(node.name);
    std::vector<ValueId> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), counterpart);
    const ValueId first_new = builder.graph().values.size();
    const std::optional<ValueId> replaced = try_rule(rule, builder, node, operands);
    const std::vector<ValueId> results = replaced ? std::vector{*replaced} : builder.add_node(node.op, operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      made[node.outputs[i]] = stored_as(builder, results[i], graph.values[node.outputs[i]], first_new);
    }
  }
  std::vector<ValueId> outputs;
  for (const Port& output : graph.outputs) outputs.push_back(counterpart(output.value));
  return outputs;
}

Graph rewrite(Graph graph, const Rule& rule) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::vector<std::string> layers = std::move(graph.layers);
  std::vector<ValueId> made(graph.values.size());
  std::iota(made.begin(), made.end(), 0);
  Builder builder(std::move(graph));
  Graph& result = builder.graph();
  for (Node& node : nodes) {
    for (ValueId& input : node.inputs) input = made[input];
    builder.start_layer(node.name);
    const ValueId first_new = result.values.size();
    const std::size_t first_node = result.nodes.size();
    const std::optional<ValueId> replaced = try_rule(rule, builder, node, node.inputs);
    if (!replaced) {
      builder.append(std::move(node));
      continue;
    }
    store_parts_in_16_bits(result, node, first_new);
    const ValueId output = stored_as(builder, *replaced, Value(result.values[node.output()]), first_new);
    if (first_node < result.nodes.size() && result.nodes.back().outputs == std::vector{output}) {
      Node last = std::move(result.nodes.back());
      result.nodes.pop_back();
      last.outputs = node.outputs;
      builder.append(std::move(last));
    } else {
      made[node.output()] = output;
    }
    const auto does_work = [](const Node& part) { return !std::holds_alternative<Reshape>(part.op); };
    const auto first =
        std::find_if(result.nodes.begin() + static_cast<Index>(first_node), result.nodes.end(), does_work);
    if (first != result.nodes.end()) first->absorbed = std::move(node.absorbed);
  }
  for (Port& port : result.outputs) port.value = made[port.value];
  for (auto& tensor : result.tensors) tensor.second = made[tensor.second];
  result.layers = std::move(layers);
  return std::move(result);
}

}  // namespace ridge
