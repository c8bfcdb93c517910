#pragma once

#include "graphs/ir/graph.h"

// Which operators ncnn has layers for, and the forms in which it takes them.
namespace ridge::ncnn {

// It is also true for the Gather that an Embed can be.
bool keeps_whole(const Graph& graph, const Node& node);

// Decomposes what ncnn lacks. Each Attention then has four axes, no causality, and in any mask a row for each query,
// and a MatMul transposes its right operand itself.
Graph in_ncnn_dialect(const Graph& graph);

}  // namespace ridge::ncnn
