#pragma once

#include <functional>

#include "graphs/execution/executor.h"
#include "graphs/precision/quantizer.h"

namespace ridge {

// Sets of inputs, read when they are needed.
struct Samples {
  Index count;
  std::function<std::vector<Tensor>(Index)> inputs;
};

enum class Calibration {
  minmax,
  percentile,  // leaves out the farthest 0.005% at each end
  kl,          // clips where the rounded histogram diverges least from the true one
};

// simd's plan of a graph, with these values for its outputs.
Executor observing(Graph graph, const std::vector<ValueId>& values, Index threads);

// Runs a graph from fold_for_quantizing on the samples. A tensor that no product follows is never clipped, since its
// largest values are the answer. Throws InputError for a value that is not finite.
Ranges calibrate(const Graph& graph, const Samples& samples, Calibration method, Index threads);

// What in_precision needs for int8: the ranges on these inputs alone, or none if the graph has scales of its own.
Ranges ranges_on(const Graph& graph, const std::vector<Tensor>& inputs);

// The graph in any precision.
Graph in_precision(Graph graph, Precision precision, const Ranges& ranges, IntegerRules rules = {});

}  // namespace ridge
