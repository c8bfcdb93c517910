#include "graphs/passes/passes.h"

namespace ridge {

Graph recognise_shuffles(Graph graph) {
  std::vector<const Node*> producers(graph.values.size());
  for (Node& node : graph.nodes) {
    producers[node.output()] = &node;
    const Node* swap = std::holds_alternative<Reshape>(node.op) ? producers[node.inputs[0]] : nullptr;
    const auto* transpose = swap != nullptr ? std::get_if<Transpose>(&swap->op) : nullptr;
    if (transpose == nullptr || transpose->order != Shape{0, 2, 1, 3, 4}) continue;
    const Node* split = producers[swap->inputs[0]];
    if (split == nullptr || !std::holds_alternative<Reshape>(split->op)) continue;

    const Shape& grouped = graph.shape(split->output());
    const Shape image = {grouped[0], grouped[1] * grouped[2], grouped[3], grouped[4]};
    if (graph.shape(split->inputs[0]) != image || graph.shape(node.output()) != image) continue;
    node.op = Shuffle{grouped[1]};
    node.inputs = split->inputs;
    node.absorbed = {split->name, swap->name};
  }
  return remove_dead_layers(std::move(graph));
}

}  // namespace ridge
