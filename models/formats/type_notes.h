#pragma once

#include <string>
#include <vector>

#include "models/formats/common/format.h"

namespace ridge {

// Tells which types of a graph, whose constants are folded, the files that were written of it have lost.
std::vector<std::string> notes_on_types(const Graph& graph, const Format& format, const Written& written);

}  // namespace ridge
