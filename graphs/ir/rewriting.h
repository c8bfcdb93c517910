#pragma once

#include <functional>

#include "graphs/ir/builder.h"

// Making one graph from another, node by node. Tensors keep the types in which they are stored.
namespace ridge {

// Adds the replacement for `node` and returns its result, or returns nothing to keep the node. `inputs` are the node's,
// weights included, as values of the builder's graph. An identity, and a node with an epilogue or with several outputs,
// is always kept.
using Rule =
    std::function<std::optional<ValueId>(Builder& builder, const Node& node, const std::vector<ValueId>& inputs)>;

// Copies all the nodes of `graph`, which has no epilogues and no f16, into `builder`, with `inputs` in place of its
// own. Returns the copies of its outputs. An input in int8 becomes an identity that is.
std::vector<ValueId> replay(Builder& builder, const Graph& graph, const std::vector<ValueId>& inputs,
                            const Rule& rule = {});

// Applies `rule` once to each node, which may leave dead nodes. The node that the rule is given reads and writes values
// of the builder's graph. Values keep their ValueIds, unless a replacement's result is not that of its last node.
Graph rewrite(Graph graph, const Rule& rule);

}  // namespace ridge
