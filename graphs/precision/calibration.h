#pragma once

#include <functional>

#include "graphs/execution/executor.h"
#include "graphs/precision/quantizer.h"

namespace ridge {

// Sets of inputs, read when they are needed.
struct Samples {
  Index count;
  std::function<std::vector<Tensor>(Index)> inputs;

  // Those at these positions.
  Samples subset(std::vector<Index> positions) const {
    const Index chosen = std::ssize(positions);
    return {chosen, [all = inputs, positions = std::move(positions)](Index i) { return all(positions[i]); }};
  }
};

enum class Calibration {
  minmax,
  percentile,  // clips the most extreme 0.005% at each end
  kl,          // clips where the KL divergence between the quantised and the true histogram is least
};

// An executor of the graph on the simd provider, with `values` as its outputs.
Executor executor_for_values(Graph graph, const std::vector<ValueId>& values, Index threads);

// Runs a graph from fold_for_quantizing on the samples. A tensor with no weighted layer downstream is never clipped,
// since its largest values are the network's answer. Throws InputError for a value that is not finite.
Ranges calibrate(const Graph& graph, const Samples& samples, Calibration method, Index threads);

// What in_precision needs for int8: the ranges on these inputs alone, or none if the graph has scales of its own or
// layers in dynamic int8.
Ranges ranges_on(const Graph& graph, const Samples& samples);
Ranges ranges_on(const Graph& graph, const std::vector<Tensor>& inputs);

// The pass that applies a precision: it gives each real tensor the type that it is stored in. Only int8 keeps layers in
// dynamic int8, and quantises a graph that has neither those nor scales of its own with `ranges`.
Graph in_precision(Graph graph, Precision precision, const Ranges& ranges, IntegerRules rules = {});

}  // namespace ridge
