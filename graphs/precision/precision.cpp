#include "graphs/precision/precision.h"

#include <algorithm>
#include <utility>

#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"
#include "kernels/core/integer.h"
#include "kernels/core/loops.h"

namespace ridge {
namespace {

bool is_8bit_tensor(const Value& value) {
  return !value.constant && value.quantization && value.quantization->scales.size() == 1 &&
         value.quantization->fits_a_byte();
}

bool is_int8(const Graph& graph, ValueId value) { return graph.values[value].precision == Precision::int8; }

void store_as(Value& value, const Value& other) {
  value.precision = other.precision;
  value.quantization = other.quantization;
}

// A tensor that is read only to be quantised need not exist: its producer can write int8 directly.
bool absorb_identity(const Graph& /*graph*/, Node& /*producer*/, const Node& consumer, std::size_t /*operand*/) {
  return is_identity(consumer);
}

}  // namespace

bool has_8bit_tensors(const Graph& graph) { return std::ranges::any_of(graph.values, is_8bit_tensor); }

bool is_range_clamp(const Graph& graph, const Node& node) {
  const auto* clamp = std::get_if<Activation>(&node.op);
  const Value& output = graph.values[node.output];
  if (clamp == nullptr || clamp->kind != Activation::clamp || !is_8bit_tensor(output)) return false;
  const Encoding encoding = Encoding::of(output.quantization.value());
  return encoding.step_of(clamp->a) == encoding.lowest && encoding.step_of(clamp->b) == encoding.highest;
}

Graph in_f16(Graph graph) {
  graph = fold_constants(remove_dead_layers(std::move(graph)));
  for (Value& value : graph.values) value.precision = value.constant ? Precision::f32 : Precision::f16;
  return graph;
}

Graph in_int8(Graph graph) {
  graph = fold_constants(remove_dead_layers(std::move(graph)));
  graph.tensors.clear();
  for (Value& value : graph.values) value.precision = is_8bit_tensor(value) ? Precision::int8 : Precision::f32;
  for (Node& node : graph.nodes) {
    if (is_range_clamp(graph, node)) node.op = Activation();
  }
  return propagate_quantization(merge_into_producers(std::move(graph), absorb_identity));
}

Graph propagate_quantization(Graph graph) {
  std::vector<int> readers = graph.reader_counts();
  for (const Port& input : graph.inputs) ++readers[input.value];  // what a user feeds stays as it is
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!selects_values(*node) || !is_int8(graph, node->output)) continue;
    for (const ValueId input : node->inputs) {
      if (readers[input] > 1 || is_int8(graph, input) || graph.values[input].constant) continue;
      store_as(graph.values[input], graph.values[node->output]);
    }
  }
  for (const Node& node : graph.nodes) {
    if (selects_values(node) && !is_int8(graph, node.output) && is_int8(graph, node.inputs[0]) &&
        std::ranges::all_of(node.inputs, [&](ValueId input) {
          return graph.values[input].encoding() == graph.values[node.inputs[0]].encoding();
        })) {
      store_as(graph.values[node.output], graph.values[node.inputs[0]]);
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

bool is_int8_layer(const Graph& graph, const Node& node) {
  return node.parameters.weights && is_integer(graph.problem(node), node.parameters);
}

}  // namespace ridge
