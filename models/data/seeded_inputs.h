#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// The values that must be positive, because they reach a root or a logarithm with no more than a constant added, as a
// variance does.
std::vector<bool> find_positive_values(const Graph& graph);

// Seeded values for each input. Every item of a batch differs.
std::vector<Tensor> seeded_inputs(const Graph& graph);

}  // namespace ridge
