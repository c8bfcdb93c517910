#include "graphs/execution/widening.h"

#include <algorithm>
#include <map>
#include <utility>

#include "kernels/core/f32_fallback.h"

namespace ridge {
namespace {

// Each weight is used by so few rows of a GEMM that reading it takes about as long as multiplying it.
bool is_bound_by_weights(const Problem& problem) {
  constexpr Index kMostRows = 64;
  constexpr Index kLeastWeights = Index{1} << 16;
  if (!uses_gemm(problem) || !problem.has_basic_epilogue()) return false;
  if (problem.basic_epilogue().activation.kind > Activation::clamp) return false;
  const Shape weights = weight_shape(problem.op, problem.inputs[0]);
  return as_convolution(problem).conv.window == Window{} && element_count(weights) >= kLeastWeights &&
         element_count(problem.output) / weights[0] <= kMostRows;
}

class Narrowing {
 public:
  explicit Narrowing(Graph& graph) : graph_(graph) {}

  void add(Node node) {
    const std::vector<ValueId> tensors = node.problem_inputs();
    const auto is_constant = [&](ValueId value) { return graph_.values[value].constant.has_value(); };
    if (!is_bound_by_weights(graph_.problem(node)) || std::ranges::any_of(tensors, is_constant)) {
      if (has_weights(node.op))
        graph_.set_parameters(node, with_rounded_weights(graph_.parameters(node), DataType::f16));
      graph_.nodes.push_back(std::move(node));
      return;
    }
    for (ValueId& input : node.inputs) {
      if (is_constant(input)) continue;
      if (!halves_.contains(input)) add_cast(node.name, input, add_half(input));
      input = halves_[input];
    }
    const ValueId output = std::exchange(node.outputs[0], add_half(node.output()));
    const std::string name = node.name;
    graph_.nodes.push_back(std::move(node));
    add_cast(name, halves_[output], output);
  }

 private:
  ValueId add_half(ValueId value) {
    graph_.values.push_back({graph_.values[value].name, graph_.shape(value), DataType::f16});
    return halves_[value] = graph_.values.size() - 1;
  }

  void add_cast(const std::string& layer, ValueId from, ValueId to) {
    graph_.nodes.push_back({layer, Activation(), {from}, {to}});
  }

  Graph& graph_;
  std::map<ValueId, ValueId> halves_;  // the f16 copies of tensors
};

}  // namespace

bool may_keep_f32_tensors(const Graph& graph) {
  const auto has_steps = [](const Node& node) {
    const auto* unary = std::get_if<Unary>(&node.op);
    return unary != nullptr &&
           (unary->kind == Unary::floor || unary->kind == Unary::ceil || unary->kind == Unary::round);
  };
  const auto multiplies_integers = [&](const Node& node) {
    const auto is_f32 = [&](ValueId value) {
      return !graph.values[value].constant && graph.type(value) == DataType::f32;
    };
    return has_weights(node.op) && (is_f32(node.output()) || std::ranges::any_of(node.inputs, is_f32));
  };
  return graph.lowest_precision() == Precision::f16 && std::ranges::none_of(graph.nodes, has_steps) &&
         std::ranges::none_of(graph.nodes, multiplies_integers);
}

Graph with_f32_tensors(Graph graph, const std::function<Graph(Graph)>& adapt) {
  for (Value& value : graph.values) {
    if (value.type == DataType::f16) value.type = DataType::f32;
  }
  graph = adapt(std::move(graph));
  Narrowing narrowing(graph);
  for (Node& node : std::exchange(graph.nodes, {})) narrowing.add(std::move(node));
  return graph;
}

}  // namespace ridge
