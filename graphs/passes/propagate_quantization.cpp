#include "graphs/passes/propagate_quantization.h"

#include <algorithm>

#include "kernels/core/loops.h"

namespace ridge {
namespace {

bool is_int8(const Graph& graph, ValueId value) { return graph.values[value].is_quantized(); }

void store_as(Value& value, const Value& other) {
  value.type = other.type;
  value.quantization = other.quantization;
}

}  // namespace

Graph propagate_quantization(Graph graph) {
  std::vector<int> readers = graph.reader_counts();
  for (const Port& input : graph.inputs) ++readers[input.value];  // what a user feeds stays as it is
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!selects_values(*node) || !is_int8(graph, node->output())) continue;
    for (const ValueId input : node->value_inputs()) {
      if (readers[input] > 1 || is_int8(graph, input) || graph.values[input].constant) continue;
      store_as(graph.values[input], graph.values[node->output()]);
    }
  }
  for (const Node& node : graph.nodes) {
    if (selects_values(node) && !is_int8(graph, node.output()) && is_int8(graph, node.inputs[0]) &&
        std::ranges::all_of(node.value_inputs(), [&](ValueId input) {
          return graph.values[input].encoding() == graph.values[node.inputs[0]].encoding();
        })) {
      store_as(graph.values[node.output()], graph.values[node.inputs[0]]);
    }
  }
  return graph;
}

bool selects_values(const Node& node) {
  if (const auto* pad = std::get_if<Pad>(&node.op)) return pad->value == 0;
  if (const auto* pool = std::get_if<Pool>(&node.op)) return pool->kind == Pool::max;
  if (const auto* resize = std::get_if<Resize>(&node.op)) return resize->kind == Resize::nearest;
  return moves_values(node.op) || std::holds_alternative<Reshape>(node.op);
}

}  // namespace ridge
