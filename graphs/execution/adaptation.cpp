#include "graphs/execution/adaptation.h"

#include <algorithm>
#include <utility>

#include "graphs/ir/inspection.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "support/error.h"

namespace ridge {
namespace {

bool has_kernel(const Provider& provider, const Runtime& runtime, const Graph& graph, const Node& node) {
  const Problem problem = graph.problem(node);
  try {
    provider.prepare({problem, graph.parameters(node), runtime.threads,
                      std::vector(problem.inputs.size(), Layout::channels_first), runtime.device, runtime.algorithm,
                      runtime.optimisations});
    return true;
  } catch (const Unsupported&) {
    return false;
  }
}

}  // namespace

Graph adapt_to(const Provider& provider, const Runtime& runtime, Graph graph) {
  const bool has_composites = std::ranges::any_of(graph.nodes, is_composite, &Node::op);
  if (has_composites) {
    graph = decompose_nodes(std::move(graph), [&](const Graph& whole, const Node& node) {
      return is_composite(node.op) && !has_kernel(provider, runtime, whole, node);
    });
  }
  if (!graph.optimised) return graph;
  if (has_composites) graph = fold_scales(fold_constants(std::move(graph)));
  if (runtime.optimisations.has(Optimisation::epilogues)) graph = fuse_epilogues(std::move(graph), provider.fuses);
  graph = remove_dead_layers(std::move(graph));
  verify(graph);
  return graph;
}

}  // namespace ridge
