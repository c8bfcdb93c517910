#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// Frameworks may divide by multiplying with a reciprocal, so that 41 / 41 is just under 1, and its floor is 0. This
// pass corrects each floor or ceiling of a quotient by its remainder, so that integer division is exact in every
// framework.
Graph with_exact_division(const Graph& graph);

}  // namespace ridge
