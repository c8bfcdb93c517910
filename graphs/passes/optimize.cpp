#include <utility>

#include "graphs/passes/passes.h"

namespace ridge {

Graph optimize(Graph graph, Optimisations optimisations) {
  graph.tensors.clear();
  for (const auto pass : {remove_dead_layers, fold_constants, recognise_shuffles, fold_scales, expand_deconvolutions,
                          fuse_epilogues, remove_dead_layers}) {
    if (pass == fuse_epilogues && !optimisations.has(Optimisation::epilogues)) continue;
    graph = pass(std::move(graph));
    verify(graph);
  }
  return graph;
}

}  // namespace ridge
