#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// Propagates int8 forwards and backwards through the nodes that only select or move values. That changes no result.
Graph propagate_quantization(Graph graph);

// Whether a node only selects or moves values, as max pooling and Concat do: each output element is an input element,
// or zero. Quantising before such a node and after it give the same result.
bool selects_values(const Node& node);

}  // namespace ridge
