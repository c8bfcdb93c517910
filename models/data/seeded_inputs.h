#pragma once

#include <string_view>
#include <vector>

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
  std::vector<Index> pattern;  // if there is one, the input repeats it, and nothing is seeded
};

// One for each input. Indices cover the smallest axis that they are used on, and other bytes their whole range.
// An attention mask shows every token but the last few, and an input that is named for positions counts them. Other
// booleans are mostly true, and wider integers are small and never 0, since they may be divisors.
std::vector<InputDistribution> input_distributions(const Graph& graph);

// Seeded values for each input, in its type. Every item of a batch differs.
std::vector<Tensor> seeded_inputs(const Graph& graph);

// What to add to the graph's fingerprint, to key results on these inputs. It is empty if all are plain real numbers.
std::string_view seeding_revision(const Graph& graph);

}  // namespace ridge
