#include "models/data/seeded_inputs.h"

#include <algorithm>
#include <cmath>

namespace ridge {

std::vector<bool> find_positive_values(const Graph& graph) {
  std::vector<bool> positive(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto* unary = std::get_if<Unary>(&node->op);
    const auto* binary = std::get_if<Binary>(&node->op);
    const bool needs = unary != nullptr && (unary->kind == Unary::sqrt || unary->kind == Unary::log ||
                                            (unary->kind == Unary::power && unary->a != std::floor(unary->a)));
    const bool passes = std::holds_alternative<Reshape>(node->op) || std::holds_alternative<Transpose>(node->op) ||
                        (binary != nullptr && binary->kind == Binary::add && graph.values[node->inputs[1]].constant);
    if (needs || (passes && positive[node->output])) positive[node->inputs[0]] = true;
  }
  return positive;
}

std::vector<Tensor> seeded_inputs(const Graph& graph) {
  std::vector<Tensor> inputs;
  const std::vector<bool> positive = find_positive_values(graph);
  for (const Port& input : graph.inputs) {
    Tensor& made = inputs.emplace_back(seeded_tensor(graph.shape(input.value), inputs.size()));
    if (positive[input.value])
      std::ranges::transform(made.values, made.values.begin(), [](float x) { return std::abs(x); });
    if (!input.integers) continue;
    for (float& x : made.values) {
      const auto step = static_cast<Index>((x + 1) / 2 * static_cast<float>(input.integers->size()));
      x = static_cast<float>(std::min(input.integers->begin + step, input.integers->end - 1));
    }
  }
  return inputs;
}

}  // namespace ridge
