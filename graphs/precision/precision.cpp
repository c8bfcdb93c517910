#include "graphs/precision/precision.h"

#include <algorithm>
#include <utility>

#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"
#include "kernels/core/integer.h"

namespace ridge {
namespace {

bool is_8bit_tensor(const Value& value) {
  return !value.constant && !value.is_weight && value.quantization && value.quantization->scales.size() == 1 &&
         value.quantization->fits_a_byte();
}

bool is_wide_integer(DataType type) { return is_integral(type) && stored_size(type) > 1; }

// A tensor that is read only to be quantised need not exist: its producer can write int8 directly.
bool absorb_identity(const Graph& /*graph*/, Node& /*producer*/, const Node& consumer, std::size_t /*operand*/) {
  return is_identity(consumer);
}

}  // namespace

bool has_8bit_tensors(const Graph& graph) { return std::ranges::any_of(graph.values, is_8bit_tensor); }

bool is_dynamic_layer(const Node& node) {
  return std::holds_alternative<DynamicGemm>(node.op) || std::holds_alternative<DynamicConv>(node.op);
}

bool has_dynamic_layers(const Graph& graph) { return std::ranges::any_of(graph.nodes, is_dynamic_layer); }

Graph with_plain_layers(Graph graph) {
  for (Node& node : graph.nodes) {
    if (const auto* gemm = std::get_if<DynamicGemm>(&node.op)) node.op = Op(gemm->layer);
    if (const auto* conv = std::get_if<DynamicConv>(&node.op)) node.op = Op(conv->layer);
  }
  return graph;
}

bool is_range_clamp(const Graph& graph, const Node& node) {
  const auto* clamp = std::get_if<Activation>(&node.op);
  const Value& output = graph.values[node.output()];
  if (clamp == nullptr || clamp->kind != Activation::clamp || !is_8bit_tensor(output)) return false;
  const Encoding encoding = Encoding::of(output.quantization.value());
  return encoding.step_of(clamp->a) == encoding.lowest && encoding.step_of(clamp->b) == encoding.highest;
}

Graph stored_in(Graph graph, DataType type) {
  graph = fold_constants(remove_dead_layers(std::move(graph)));
  for (Value& value : graph.values) {
    if (!is_integral(value.type)) value.type = value.constant ? DataType::f32 : type;
  }
  const auto is_f32 = [&](ValueId value) {
    return !graph.values[value].constant && graph.type(value) == DataType::f32;
  };
  std::vector<bool> is_product(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool casts = std::holds_alternative<Cast>(node.op);
    const bool holds_wide_integers = casts ? is_wide_integer(graph.type(node.inputs[0]))
                                           : selects_values(node) && std::ranges::all_of(node.value_inputs(), is_f32);
    if (holds_wide_integers && !is_integral(graph.type(node.output())))
      graph.values[node.output()].type = DataType::f32;
    // A product of bytes is a whole number that 16 bits would not hold.
    is_product[node.output()] = std::holds_alternative<Gemm>(node.op) || std::holds_alternative<MatMul>(node.op);
    if (casts && is_product[node.inputs[0]] && is_wide_integer(graph.type(node.output())))
      graph.values[node.inputs[0]].type = DataType::f32;
  }
  return graph;
}

Graph in_int8(Graph graph) {
  graph = fold_constants(remove_dead_layers(std::move(graph)));
  graph.tensors.clear();
  for (Value& value : graph.values) value.type = is_8bit_tensor(value) ? DataType::qint8 : logical_type(value.type);
  for (Node& node : graph.nodes) {
    if (is_range_clamp(graph, node)) node.op = Activation();
  }
  return propagate_quantization(merge_into_producers(std::move(graph), absorb_identity));
}

bool is_int8_layer(const Graph& graph, const Node& node) {
  return has_weights(node.op) && is_integer(graph.problem(node), graph.parameters(node));
}

}  // namespace ridge
