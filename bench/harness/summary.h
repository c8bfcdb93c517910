#pragma once

#include <string>

#include "bench/harness/standings.h"

namespace ridge {

bool has_several_contenders(const Standings& standings);

// The table of --summary: a line for each piece of work, and a column for each provider and its own choices, with the
// fastest marked. Columns that pass `width` go on in a further table.
std::string summary_table(const Standings& standings, std::size_t width);

}  // namespace ridge
