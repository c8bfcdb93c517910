#include "graphs/passes/optimize.h"

#include <utility>

#include "graphs/ir/inspection.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

Graph after(std::initializer_list<Graph (*)(Graph)> passes, Graph graph) {
  for (const auto pass : passes) {
    graph = pass(std::move(graph));
    verify(graph);
  }
  return graph;
}

Graph with_whole_operators(Graph graph) {
  graph.tensors.clear();
  return after({remove_dead_layers, fold_constants, recognise_shuffles, recognise_gelu, recognise_swish,
                recognise_norms, recognise_rotary, recognise_attention, fold_constants, fold_scales},
               std::move(graph));
}

Graph finished(Graph graph, Optimisations optimisations) {
  graph = after({expand_deconvolutions}, std::move(graph));
  if (optimisations.has(Optimisation::epilogues)) graph = fuse_epilogues(std::move(graph));
  graph = after({remove_dead_layers}, std::move(graph));
  graph.optimised = true;
  return graph;
}

}  // namespace

Graph optimize(Graph graph, Optimisations optimisations) {
  graph = with_whole_operators(std::move(graph));
  return finished(after({narrow_masks, simplify_movements, fold_constants, fold_norms, fold_scales}, std::move(graph)),
                  optimisations);
}

Graph merge_layers(Graph graph) { return finished(with_whole_operators(std::move(graph)), {}); }

}  // namespace ridge
