#include "graphs/passes/passes.h"

namespace ridge {

Graph remove_dead_layers(Graph graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!needed[node->output]) continue;
    for (const ValueId input : node->inputs) needed[input] = true;
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.output]; });
  std::erase_if(graph.tensors, [&](const auto& tensor) { return !needed[tensor.second]; });
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!needed[value]) graph.values[value].constant.reset();
  }
  return graph;
}

}  // namespace ridge
