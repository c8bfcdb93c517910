#include "graphs/passes/optimize.h"

#include <utility>

#include "graphs/ir/inspection.h"
#include "graphs/passes/passes.h"

namespace ridge {

Graph optimize(Graph graph, Optimisations optimisations) {
  graph.tensors.clear();
  for (const auto pass : {remove_dead_layers, fold_constants, recognise_shuffles, recognise_gelu, recognise_norms,
                          recognise_rotary, recognise_attention, narrow_masks, fold_constants, fold_scales,
                          simplify_movements, fold_norms, fold_scales, expand_deconvolutions}) {
    graph = pass(std::move(graph));
    verify(graph);
  }
  if (optimisations.has(Optimisation::epilogues)) graph = fuse_epilogues(std::move(graph));
  graph = remove_dead_layers(std::move(graph));
  verify(graph);
  graph.optimised = true;
  return graph;
}

}  // namespace ridge
