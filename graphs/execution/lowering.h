#pragma once

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Prepares a kernel for each node, inserts layout conversions, casts and device transfers between kernels that need
// them, and plans the memory.
// A composite operator that `provider` lacks is decomposed, and any other goes to its fallbacks. Each layer's original
// weights are freed once they are packed. A layer that has a tuning record in `choices.records` gets the provider and
// the variant that were fastest.
Plan lower(Graph graph, const Provider& provider, Index threads, const Choices& choices = {},
           const PlanRules& rules = {});

}  // namespace ridge
