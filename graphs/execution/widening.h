#pragma once

#include <functional>

#include "graphs/ir/graph.h"

namespace ridge {

// Whether a graph is in f16, and has no function such as `floor`, whose result would move by a whole step if its input
// were not rounded. Nor may it have a layer that stays in f32 for the sake of integers, which must not be rounded.
bool may_keep_f32_tensors(const Graph& graph);

// Fits a graph in f16 to a CPU that has no f16 arithmetic, where converting each tensor back and forth would cost more
// than its smaller size saves. Every tensor is kept in f32, and `adapt` is applied to that graph. Then all weights are
// rounded to f16. The layers that are bound by reading their weights stay in f16, between casts, and so store them in
// f16. The others hold the rounded values as f32.
Graph with_f32_tensors(Graph graph, const std::function<Graph(Graph)>& adapt);

}  // namespace ridge
