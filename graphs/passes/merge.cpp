#include "graphs/passes/merge.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ridge {

Graph merge_into_producers(Graph graph, const Absorb& absorb) {
  const std::vector<int> readers = graph.reader_counts();
  std::vector<Node*> producers(graph.values.size());
  std::vector<bool> merged_away(graph.values.size());
  for (Node& node : graph.nodes) {
    std::vector<std::size_t> operands(node.inputs.size());
    std::iota(operands.begin(), operands.end(), 0);
    std::ranges::sort(operands, std::greater(), [&](std::size_t operand) { return producers[node.inputs[operand]]; });
    for (const std::size_t operand : operands) {
      const ValueId between = node.inputs[operand];
      Node* producer = producers[between];
      const bool rounded = graph.values[between].is_quantized();
      if (producer == nullptr || producer->outputs.size() > 1 || readers[between] != 1 || rounded ||
          !absorb(graph, *producer, node, operand))
        continue;
      if (node.name != producer->name) producer->absorbed.push_back(node.name);
      producer->absorbed.insert(producer->absorbed.end(), node.absorbed.begin(), node.absorbed.end());
      std::swap(*producer, node);
      std::swap(producer->outputs, node.outputs);
      merged_away[between] = true;
      break;
    }
    for (const ValueId output : node.outputs) producers[output] = &node;
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return merged_away[node.output()]; });
  return graph;
}

}  // namespace ridge
