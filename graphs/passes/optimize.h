#pragma once

#include "graphs/ir/graph.h"
#include "kernels/runtime/optimisations.h"

namespace ridge {

// Returns a graph with the same outputs that runs faster: it folds constants and batch norms, recognises large
// operators, and fuses post-ops. Its inner tensors lose their names.
Graph optimize(Graph graph, Optimisations optimisations = {});

}  // namespace ridge
