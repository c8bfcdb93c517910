#pragma once

#include "models/formats/channels_last/lowered_model.h"

// What the engines' kernels do with integers and booleans, where that differs from Ridge's operators.
namespace ridge::channels_last {

// The narrowest type that holds every value of `type`, and for which the engine has a kernel of the operator `op`.
std::optional<DataType> kernel_type(Target target, const std::string& op, DataType type);

// Puts exact equivalents in place of the nodes that no wider type makes fit: the indices of a Gather or a Scatter lose
// their sign, and a remainder, a quotient, a magnitude, a sign or a replacement of rows that the engine lacks is made
// from operators that it has.
Graph with_engine_arithmetic(Graph graph, Target target);

}  // namespace ridge::channels_last
