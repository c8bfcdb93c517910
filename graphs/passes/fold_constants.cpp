#include <algorithm>

#include "graphs/passes/passes.h"
#include "kernels/validation/standalone_kernel.h"

namespace ridge {

Graph fold_constants(Graph graph) {
  const auto is_constant = [&](ValueId value) { return graph.values[value].constant.has_value(); };
  for (const Node& node : graph.nodes) {
    if (!std::ranges::all_of(node.inputs, is_constant)) continue;
    KernelCase work{graph.problem(node).at(Precision::f32), node.parameters};
    for (const ValueId input : node.inputs) {
      work.inputs.push_back({graph.shape(input), graph.values[input].constant.value().values()});
    }
    graph.values[node.output].constant = Constant(reference_output(work));
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return is_constant(node.output); });
  return graph;
}

}  // namespace ridge
