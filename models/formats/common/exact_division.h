#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// Frameworks may divide by multiplying with a reciprocal, so that 41 / 41 is just under 1, and its floor is 0. This has
// each quotient that is rounded down or up put right by its remainder, so that whole numbers divide exactly anywhere.
Graph with_exact_division(const Graph& graph);

}  // namespace ridge
