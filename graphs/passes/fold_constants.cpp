#include <algorithm>

#include "graphs/passes/passes.h"
#include "kernels/validation/standalone_kernel.h"

namespace ridge {

Graph fold_constants(Graph graph) {
  const auto is_constant = [&](ValueId value) { return graph.values[value].constant.has_value(); };
  for (const Node& node : graph.nodes) {
    if (!std::ranges::all_of(node.inputs, is_constant)) continue;
    KernelCase work{graph.problem(node).at(Precision::f32), graph.parameters(node)};
    for (const ValueId input : node.problem_inputs())
      work.inputs.push_back(graph.values[input].constant.value().tensor());
    std::vector<Tensor> results = reference_outputs(work);
    for (std::size_t i = 0; i < results.size(); ++i) {
      Value& output = graph.values[node.outputs[i]];
      output.type = results[i].type;
      output.constant = Constant(std::move(results[i]));
    }
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return is_constant(node.output()); });
  return graph;
}

}  // namespace ridge
