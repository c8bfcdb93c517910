#pragma once

#include <string>
#include <vector>

#include "bench/harness/standings.h"

// What the benchmark programs print unless they are asked for another format. Each text fits `width` columns.
namespace ridge {

// The CPU, the build, and the peaks that these rows are measured against.
std::string machine_lines(const std::vector<Row>& rows, std::size_t width);

// A line for each row. The settings that all share are its title.
std::string results_table(const Standings& standings, const std::vector<Race>& races, std::size_t width);

// Why rows were skipped, failed, or cannot win. Those of one engine that have one reason share a note.
std::string notes_on_rows(const Standings& standings, std::size_t width);

}  // namespace ridge
