#pragma once

#include <functional>

#include "graphs/ir/graph.h"

namespace ridge {

// Changes `producer` to do the work of `consumer` too, or returns false. `operand` is the input of the consumer that
// the producer makes.
using Absorb = std::function<bool(Graph& graph, Node& producer, const Node& consumer, std::size_t operand)>;

// Offers each node to the producers of its inputs that feed nothing else, the latest first. A merged node stands where
// the consumer stood, since its other inputs may be made after the producer. Nothing merges across an int8
// tensor, whose rounding is a part of the model.
Graph merge_into_producers(Graph graph, const Absorb& absorb);

}  // namespace ridge
