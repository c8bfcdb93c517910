#pragma once

#include <functional>

#include "graphs/ir/builder.h"

namespace ridge {

// Adds the decomposition of an operator and returns its result, if it has one. `inputs` includes any weights.
std::optional<ValueId> decompose(Builder& builder, const Op& op, const std::vector<ValueId>& inputs);

using NodeFilter = std::function<bool(const Graph& graph, const Node& node)>;

// Decomposes each node that `wanted` selects, and repeats on the results. A node without a decomposition stays. If
// anything changes, what no output needs is dropped.
Graph decompose_nodes(Graph graph, const NodeFilter& wanted);

// The same for every composite operator.
Graph decompose_composites(Graph graph);

}  // namespace ridge
