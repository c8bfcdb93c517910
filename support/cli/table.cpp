#include "support/cli/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/io/spreadsheet.h"
#include "support/text.h"

namespace ridge {

std::string format_table(const std::vector<TableRow>& rows, std::string_view alignment) {
  // A longer cell, such as the inputs of a wide concatenation, shifts its own line and pads no other.
  constexpr std::size_t kWidestColumn = 1000;
  std::vector<std::size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (row[column].size() <= kWidestColumn) widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool right = alignment[std::min(column, alignment.size() - 1)] == '>';
      line += fmt::format(fmt::runtime(right ? "{:>{}}  " : "{:<{}}  "), printable(row[column]), widths[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string csv_line(const TableRow& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    const bool formula = is_formula(cell);
    const bool quoted = formula || cell.find_first_of(",;\"\t\r\n") != std::string::npos;
    line += fmt::format("{}{}{}", &cell == cells.data() ? "" : ",", quoted ? "\"" : "", formula ? "'" : "");
    for (const char letter : cell) line.append(letter == '"' ? 2 : 1, letter);
    if (quoted) line += '"';
  }
  return line + '\n';
}

std::string format_seconds(double seconds) {
  constexpr std::array<std::pair<double, std::string_view>, 4> kUnits = {
      {{1, "s"}, {1e-3, "ms"}, {1e-6, "us"}, {1e-9, "ns"}}};
  const auto* unit = kUnits.begin();
  while (seconds < unit->first * 0.9995 && unit + 1 != kUnits.end()) ++unit;
  const double value = seconds / unit->first;
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, unit->second);
}

}  // namespace ridge
