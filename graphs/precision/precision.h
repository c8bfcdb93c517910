#pragma once

#include "graphs/ir/graph.h"

// A graph's precision is that of its values. Ports take and give f32 whatever it is.
namespace ridge {

// Whether any tensor that the network computes has a quantisation that int8 can follow.
bool has_byte_tensors(const Graph& graph);

// Whether a node is a clamp that storing its output as int8 would do anyway.
bool is_range_clamp(const Graph& graph, const Node& node);

// Every tensor that the network computes is stored as f16.
Graph in_f16(Graph graph);

// Every tensor that has a quantisation is stored so. The clamps that stood for the ranges go, or become identities.
Graph in_int8(Graph graph);

// Makes int8 reach through the nodes that pick values, in both directions. That changes no result.
Graph spread_quantization(Graph graph);

// Whether each output of a node is one of its inputs' values, or zero. Rounding before it and after it are the same.
bool picks_values(const Node& node);

// Whether a Conv or a Gemm of a graph in int8 multiplies integers.
bool multiplies_integers(const Graph& graph, const Node& node);

}  // namespace ridge
