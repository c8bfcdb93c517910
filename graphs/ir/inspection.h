#pragma once

#include "graphs/ir/graph.h"

// Checking a graph, and describing it.
namespace ridge {

// Throws std::logic_error if a value is read before it is made, or a node disagrees with its shape and type rules.
void verify(const Graph& graph);

// A hash of the structure and all the weights, as 32 hexadecimal digits.
std::string fingerprint(const Graph& graph);

// One line for each input, node and output.
std::string graph_text(const Graph& graph);

}  // namespace ridge
