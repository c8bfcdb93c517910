#pragma once

#include "graphs/ir/graph.h"
#include "kernels/runtime/optimisations.h"

namespace ridge {

// Returns a graph with the same outputs that runs faster: it folds constants and batch norms, recognises large
// operators, and fuses post-ops. Its inner tensors lose their names.
Graph optimize(Graph graph, Optimisations optimisations = {});

// The part of that which only merges layers, so that what passes between them is still a value of `graph`.
Graph merge_layers(Graph graph);

}  // namespace ridge
