#pragma once

#include <string>

#include "graphs/ir/graph.h"

namespace ridge::compile {

// Generated code has only real numbers, so integers and booleans become f32. This prints a note where a user would
// notice that, and throws Unsupported for what real numbers cannot express.
Graph in_real_numbers(Graph graph, const std::string& backend);

}  // namespace ridge::compile
