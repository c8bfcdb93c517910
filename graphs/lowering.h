#pragma once

#include "graphs/graph.h"
#include "graphs/plan.h"

namespace ridge {

// Prepares a kernel for each node, converts layouts where neighbours disagree, and plans the memory.
// What `provider` lacks falls to simd, and what that lacks to reference. The graph's weights are let go one by one as
// they are packed.
Plan lower(Graph graph, const Provider& provider, Index threads);

}  // namespace ridge
