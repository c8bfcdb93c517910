#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// The values that must be positive, because they reach a root or a logarithm with no more than a constant added, as a
// variance does.
std::vector<bool> find_positive_values(const Graph& graph);

// How an input's values are made from seeded ones, which are uniform in (-1, 1).
struct InputDistribution {
  bool positive = false;  // whether their magnitudes are taken first
  // For whole numbers, (-1, 1) is cut into `steps` equal parts, which count up from `lowest` and stop at `highest`.
  Index steps = 0;
  Index lowest = 0;
  Index highest = 0;
};

// One for each input. Indices cover the smallest axis that they are used on, and other bytes their whole range.
// Booleans are mostly true, and wider integers are small and never 0, since they may be divisors.
std::vector<InputDistribution> input_distributions(const Graph& graph);

// Seeded values for each input, in its type. Every item of a batch differs.
std::vector<Tensor> seeded_inputs(const Graph& graph);

}  // namespace ridge
