#pragma once

#include "models/formats/common/format.h"

namespace ridge::darknet {

// A .cfg and its .weights. What the original Darknet lacks is written as AlexeyAB's has it.
Written write(const Graph& graph, const Path& name);

}  // namespace ridge::darknet
