#pragma once

#include "graphs/ir/graph.h"

namespace ridge::caffe {

// The same graph in those operators that are layers of Caffe 1.0, as far as possible: padding is symmetric, poolings
// use ceil mode, and the only clamp is ReLU. What Caffe lacks stays as it is.
Graph in_caffe_operators(Graph graph);

// Caffe's own pooling with the leading padding of this one.
Pool evenly_padded(Pool pool, const Shape& input);

// The neighbouring axes along which `part` is not broadcast over `whole`, if there is one such run.
std::optional<Range> shared_axes(const Shape& part, const Shape& whole);

}  // namespace ridge::caffe
