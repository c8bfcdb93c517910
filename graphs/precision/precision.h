#pragma once

#include "graphs/ir/graph.h"
#include "graphs/passes/propagate_quantization.h"

// A graph's precision is that of its values. Ports take and give real numbers as f32 whatever it is.
namespace ridge {

// Whether any tensor that the network computes has an 8-bit, per-tensor quantisation, and so can be stored as int8.
bool has_8bit_tensors(const Graph& graph);

// A layer in dynamic int8 needs no calibration.
bool is_dynamic_layer(const Node& node);
bool has_dynamic_layers(const Graph& graph);

// Each layer in dynamic int8 becomes a plain one, on its dequantised weights. Tensors keep their ValueIds.
Graph with_plain_layers(Graph graph);

// Whether a node is a clamp that is redundant in int8, because its output saturates at the same bounds.
bool is_range_clamp(const Graph& graph, const Node& node);

// Every real tensor that the network computes is stored in this floating-point type.
Graph stored_in(Graph graph, DataType type);

// Every tensor that has a quantisation is stored as int8. The clamps that imitated saturation in f32 are removed, or
// become identities.
Graph in_int8(Graph graph);

// Whether a Conv or a Gemm of a graph in int8 runs in integer arithmetic.
bool is_int8_layer(const Graph& graph, const Node& node);

}  // namespace ridge
