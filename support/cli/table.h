#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridge {

using TableRow = std::vector<std::string>;

// Lines rows up in columns. `alignment` has '<' or '>' for each column; its last one serves any further columns.
std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment);

// The same within `width` columns, as far as can be. The columns `optional` are left out, in that order, until it fits.
// After that, the cells of the first column lose their middles.
std::string format_table_within(std::vector<TableRow> rows, std::string alignment, std::size_t width,
                                const std::vector<std::size_t>& optional = {});

// The length of the longest line.
std::size_t text_width(std::string_view text);

// One line as several that fit `width`, broken at spaces outside 'quotes', and indented after the first. It has a line
// end.
std::string wrapped(std::string_view line, std::size_t width, std::string_view indent = "  ");

// With a line end. A cell that a spreadsheet would take for a formula gains an apostrophe.
std::string csv_line(const TableRow& cells);

// Three significant digits in the unit that suits: "12.3 ms".
std::string format_seconds(double seconds);

}  // namespace ridge
