#pragma once

#include "models/formats/common/format.h"

namespace ridge::tensorflow {

// A frozen GraphDef: text if the name ends in .pbtxt, and otherwise binary.
Written write(const Graph& graph, const Path& name);

bool keeps_whole(const Graph& graph, const Node& node);

}  // namespace ridge::tensorflow
