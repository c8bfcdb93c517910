#pragma once

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Prepares a kernel for each node, converts and moves tensors where neighbours disagree, and plans the memory.
// What `provider` lacks goes to its fallbacks. The graph's weights are let go one by one as they are packed.
// A layer that has a record in `choices.records` gets the provider and the variant that were quickest.
Plan lower(Graph graph, const Provider& provider, Index threads, const Choices& choices = {},
           const PlanRules& rules = {});

// Who is asked in turn for a conversion, where `guests` have layers in the plan of `provider`. They come before its
// fallbacks, since each is quick with its own layout.
std::vector<const Provider*> converters(const Provider& provider, const std::vector<const Provider*>& guests);

}  // namespace ridge
