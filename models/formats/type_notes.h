#pragma once

#include <string>
#include <vector>

#include "models/formats/common/format.h"

namespace ridge {

// Tells which types of a graph, whose constants are folded, the files that were written of it have lost.
// `prepared` is what its writer was given.
std::vector<std::string> notes_on_types(const Graph& graph, const Graph& prepared, const Format& format,
                                        const Written& written);

}  // namespace ridge
