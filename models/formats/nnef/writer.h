#pragma once

#include "models/formats/common/format.h"

namespace ridge::nnef {

// A graph.nnef and a .dat for each variable. Any other name is their folder.
Written write(const Graph& graph, const Path& name);

bool keeps_whole(const Graph& graph, const Node& node);

}  // namespace ridge::nnef
