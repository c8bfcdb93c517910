#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// Replaces every placeholder with seeded values that keep activations near unit size to the last layer.
// A layer's seed is its place among those with placeholders, so one network gets the same weights in every format.
void synthesize_weights(Graph& graph);

}  // namespace ridge
