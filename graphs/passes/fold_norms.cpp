#include <algorithm>
#include <numeric>
#include <utility>

#include "graphs/passes/passes.h"

namespace ridge {
namespace {

// In a lower precision, the rounding of the weights would change.
bool is_unrounded(const Graph& graph, const Node& node) {
  const auto is_f32 = [&](ValueId value) {
    return graph.type(value) == DataType::f32 && !graph.values[value].quantization;
  };
  return node.epilogue.empty() && std::ranges::all_of(node.inputs, is_f32) && is_f32(node.output());
}

// The scale and any shift of a layer norm over the last axis, if they are constant and the same for every line.
std::vector<std::vector<float>> foldable_terms(const Graph& graph, const Node& node) {
  const auto* norm = operator_of<LayerNorm>(&node);
  const Shape& shape = graph.shape(node.output());
  if (norm == nullptr || norm->axis + 1 != std::ssize(shape) || !is_unrounded(graph, node)) return {};
  std::vector<std::vector<float>> terms;
  for (const ValueId input : std::span(node.inputs).subspan(1)) {
    const std::optional<Constant>& constant = graph.values[input].constant;
    if (!constant || constant->is_placeholder() || constant->size() != shape.back() ||
        constant->shape().back() != shape.back())
      return {};
    terms.push_back(constant->values());
  }
  return terms;
}

Constant with_columns_scaled(const Constant& weights, const std::vector<float>& scales) {
  return Constant(weights.shape(), [weights, scales](Index first, std::span<float> values) {
    weights.read(first, values);
    for (Index column = first % std::ssize(scales); !values.empty(); column = 0) {
      const std::span<float> row = values.first(std::min(scales.size() - column, values.size()));
      std::transform(row.begin(), row.end(), scales.begin() + column, row.begin(), std::multiplies());
      values = values.subspan(row.size());
    }
  });
}

Constant shifted_bias(const Constant& weights, const std::vector<float>& bias, const std::vector<float>& shifts) {
  return Constant({std::ssize(bias)}, [weights, bias, shifts](Index first, std::span<float> values) {
    std::vector<float> row(shifts.size());
    for (float& value : values) {
      weights.read(first * std::ssize(row), row);
      value = static_cast<float>(std::transform_reduce(row.begin(), row.end(), shifts.begin(), double{bias[first++]}));
    }
  });
}

}  // namespace

Graph fold_norms(Graph graph) {
  const std::vector<int> readers = graph.reader_counts();
  std::multimap<ValueId, Node*> gemms;  // by their input
  for (Node& node : graph.nodes) {
    if (operator_of<Gemm>(&node) != nullptr && is_unrounded(graph, node)) gemms.emplace(node.inputs[0], &node);
  }
  for (Node& norm : graph.nodes) {
    const auto [first, last] = gemms.equal_range(norm.output());
    if (std::distance(first, last) != readers[norm.output()]) continue;
    const std::vector<std::vector<float>> terms = foldable_terms(graph, norm);
    if (terms.empty()) continue;
    for (auto reader = first; reader != last; ++reader) {
      Parameters parameters = graph.parameters(*reader->second);
      const Constant weights = graph.weights(*reader->second);
      if (terms.size() > 1) parameters.bias = shifted_bias(weights, parameters.bias_values(), terms[1]);
      parameters.weights = with_columns_scaled(weights, terms[0]);
      graph.set_parameters(*reader->second, parameters);
    }
    const LayerNorm whole = std::get<LayerNorm>(norm.op);
    norm.op = Normalize{whole.axis, whole.epsilon};
    norm.inputs.resize(1);
  }
  return graph;
}

}  // namespace ridge
