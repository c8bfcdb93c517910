#include <algorithm>

#include "graphs/passes/passes.h"

namespace ridge {

Graph remove_dead_layers(Graph graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId output) { return needed[output]; });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) continue;
    for (const ValueId input : node->inputs) needed[input] = true;
  }
  std::erase_if(graph.nodes, is_dead);
  std::erase_if(graph.tensors, [&](const auto& tensor) { return !needed[tensor.second]; });
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    Value& unused = graph.values[value];
    if (needed[value] || !unused.constant) continue;
    unused.constant.reset();
    unused.quantization.reset();
  }
  return graph;
}

}  // namespace ridge
