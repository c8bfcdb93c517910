#pragma once

#include <functional>

#include "graphs/ir/builder.h"

// Making one graph from another, node by node. Graphs here have no epilogues. Tensors in int8 stay so, but for an
// input, which is followed by an identity that is.
namespace ridge {

// Adds the replacement for `node` and returns its result, or returns nothing to keep the node. `inputs` are values of
// the builder's graph.
using Rule =
    std::function<std::optional<ValueId>(Builder& builder, const Node& node, const std::vector<ValueId>& inputs)>;

// Copies all the nodes of `graph` into `builder`, with `inputs` in place of its own. Returns the copies of its outputs.
std::vector<ValueId> replay(Builder& builder, const Graph& graph, const std::vector<ValueId>& inputs,
                            const Rule& rule = {});

// The graph with the same ports, and `rule` applied once to each node.
Graph rewrite(const Graph& graph, const Rule& rule);

// Decomposes a node into simpler operators, if it has a decomposition:
//
//   Conv, Pool with padding       Pad, and the same without padding (and a constant factor, for some averages)
//   Deconv with padding           the same without, and Slices
//   Pool, global and unpadded     Reduce
//   Gemm on more than two axes    Gemm on two, between reshapes
//   Activation                    clamp as max and min; swish and hard_swish as multiplications;
//                                 hard_sigmoid as clamp; leaky as prelu
//   Unary                         gelu by erf; gelu_tanh, elu, softplus, mish, abs, sqrt, reciprocal by simpler ones
//   Binary                        prelu as clamps and a multiplication
//   Softmax, Normalize, Lrn       Reduce or Pool, and arithmetic
//   Shuffle, DepthToSpace         Reshape, Transpose, Reshape
//   Resize                        a Deconv if it repeats each pixel; else Gathers, weighted if it is linear
//   Slice with a step             a Slice of whole steps, or else as a Gather
//   Transpose of over five axes   Transposes of five, which leave the batch in front if it was
//   Gather                        Slices and a Concat
std::optional<ValueId> decompose(Builder& builder, const Node& node, const std::vector<ValueId>& inputs);

// Decomposes each node that `wanted` selects, and repeats on the results. A node without a decomposition stays.
Graph decompose_nodes(Graph graph, const std::function<bool(const Graph& graph, const Node& node)>& wanted);

}  // namespace ridge
