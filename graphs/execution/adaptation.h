#pragma once

#include "graphs/ir/graph.h"
#include "kernels/core/provider.h"
#include "kernels/runtime/runtime.h"

namespace ridge {

// Fits a graph to a provider, before its kernels are prepared. The composite operators for which the provider has no
// kernel are decomposed. If the graph is optimised, their parts are then folded and fused like any other nodes, and
// epilogues grow as long as the provider takes them, and f16 tensors are kept in f32 if it asks for that.
Graph adapt_to(const Provider& provider, const Runtime& runtime, Graph graph);

}  // namespace ridge
