#pragma once

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Prepares a kernel for each node, inserts layout conversions, casts and device transfers between kernels that need
// them, and plans the memory.
// Operators that `provider` lacks go to its fallbacks. Each layer's original weights are freed once they are packed.
// A layer that has a tuning record in `choices.records` gets the provider and the variant that were fastest.
Plan lower(Graph graph, const Provider& provider, Index threads, const Choices& choices = {},
           const PlanRules& rules = {});

// The providers to try, in order, for a layout conversion in a plan of `provider`. `tuned_providers` are those that
// tuning records have brought into the plan. They come before the fallbacks, since each converts its own layout
// quickly.
std::vector<const Provider*> conversion_providers(const Provider& provider,
                                                  const std::vector<const Provider*>& tuned_providers);

}  // namespace ridge
