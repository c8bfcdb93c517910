#include "graphs/rewriting/rewriting.h"

#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"

namespace ridge {
namespace {

// Gives the replacement of an int8 value the same quantisation. A value older than `first_new` has other readers, so an
// identity is added to carry it.
ValueId stored_as(Builder& builder, ValueId made, const Value& model, ValueId first_new) {
  const Value& own = builder.graph().values[made];
  if (model.precision != Precision::int8 || own.encoding() == model.encoding()) return made;
  if (made < first_new || own.constant || own.precision == Precision::int8) made = builder.add(Activation(), {made});
  builder.graph().values[made].precision = model.precision;
  builder.graph().values[made].quantization = model.quantization;
  return made;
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
    if (!made.contains(value)) made[value] = builder.constant(graph.values[value].constant.value());
    return made[value];
  };
  for (const Node& node : graph.nodes) {
    builder.start_layer(node.name);
    std::vector<ValueId> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), counterpart);
    const ValueId first_new = builder.graph().values.size();
    const std::optional<ValueId> replaced = rule && !is_identity(node) ? rule(builder, node, operands) : std::nullopt;
    const ValueId result = replaced ? *replaced : builder.add(node.op, operands, node.parameters);
    made[node.output] = stored_as(builder, result, graph.values[node.output], first_new);
  }
  std::vector<ValueId> outputs;
  for (const Port& output : graph.outputs) outputs.push_back(counterpart(output.value));
  return outputs;
}

Graph rewrite(const Graph& graph, const Rule& rule) {
  Builder builder;
  std::vector<ValueId> inputs;
  for (const Port& port : graph.inputs) {
    inputs.push_back(builder.input(port.name, graph.shape(port.value), port.channels_last));
  }
  const std::vector<ValueId> outputs = replay(builder, graph, inputs, rule);
  for (std::size_t i = 0; i < outputs.size(); ++i) builder.output(graph.outputs[i].name, outputs[i]);
  return remove_dead_layers(builder.finish());
}

Graph decompose_nodes(Graph graph, const std::function<bool(const Graph& graph, const Node& node)>& wanted) {
  for (bool changed = true; changed;) {
    changed = false;
    graph = rewrite(graph, [&](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
      const std::optional<ValueId> decomposed = wanted(graph, node) ? decompose(builder, node, inputs) : std::nullopt;
      changed = changed || decomposed;
      return decomposed;
    });
  }
  return propagate_quantization(std::move(graph));
}

}  // namespace ridge
