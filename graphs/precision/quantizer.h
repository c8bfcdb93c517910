#pragma once

#include <algorithm>
#include <compare>
#include <set>

#include "graphs/ir/graph.h"

namespace ridge {

// The calibrated minimum and maximum of each tensor, by ValueId. Tensors that are not quantised have zeros.
using Ranges = std::vector<std::array<float, 2>>;

inline std::array<float, 2> range_union(std::array<float, 2> one, std::array<float, 2> other) {
  return {std::min(one[0], other[0]), std::max(one[1], other[1])};
}

// What a format or an engine allows of int8.
struct IntegerRules {
  auto operator<=>(const IntegerRules&) const = default;  // NOLINT(modernize-use-nullptr)

  bool symmetric = false;  // every zero point is 0
  int weight_bits = 8;
  bool symmetric_weights = false;  // weights with a zero point are requantised without one
};

struct QuantizerSettings {
  IntegerRules rules;
  std::set<ValueId> kept;  // the outputs of the weighted layers that stay in f32
};

// The graph that is calibrated and quantised: with its constants and batch norms folded, and without its own
// quantisation. Its tensors keep their ValueIds.
Graph fold_for_quantizing(Graph graph);

// The Conv and Gemm nodes that can run in int8. Other layers with weights stay in f32.
std::vector<const Node*> quantizable_layers(const Graph& graph);

// For each value, whether it is stored as int8: the inputs and outputs of weighted layers, and the tensors between
// them.
std::vector<bool> tensors_to_quantize(const Graph& graph, const std::set<ValueId>& kept = {});

// A graph from fold_for_quantizing, in int8. Weights get a scale for each output channel.
Graph quantize_graph(Graph graph, const Ranges& ranges, const QuantizerSettings& settings = {});

}  // namespace ridge
