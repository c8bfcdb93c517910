#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridge {

using TableRow = std::vector<std::string>;

// Lines rows up in columns. `alignment` has '<' or '>' for each column; its last one serves any further columns.
std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment);

// With a line end. A cell that a spreadsheet would take for a formula gains an apostrophe.
std::string csv_line(const TableRow& cells);

// Three significant digits in the unit that suits: "12.3 ms".
std::string format_seconds(double seconds);

}  // namespace ridge
