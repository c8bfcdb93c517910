#include "support/cli/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/io/spreadsheet.h"
#include "support/text.h"

namespace ridge {
namespace {

// The space after the word at `start`. A quoted name is one word, so that it can be copied and searched for.
std::size_t next_break(std::string_view line, std::size_t start) {
  const std::size_t closing = line.substr(start).starts_with('\'') ? line.find('\'', start + 1) : start;
  return line.find(' ', std::max<std::size_t>(closing == std::string_view::npos ? start : closing, 1));
}

}  // namespace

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

std::string format_table_within(std::vector<TableRow> rows, std::string alignment, std::size_t width,
                                const std::vector<std::size_t>& optional) {
  constexpr std::size_t kShortestName = 16;
  constexpr std::string_view kGap = "..";
  std::vector<bool> kept(rows.at(0).size(), true);
  alignment.resize(kept.size(), alignment.back());
  const auto table = [&] {
    std::vector<TableRow> shown(rows.size());
    std::string own_alignment;
    for (std::size_t column = 0; column < kept.size(); ++column) {
      if (!kept[column]) continue;
      own_alignment += alignment[column];
      for (std::size_t i = 0; i < rows.size(); ++i) shown[i].push_back(column < rows[i].size() ? rows[i][column] : "");
    }
    return format_table(shown, own_alignment);
  };
  for (const std::size_t column : optional) {
    if (column < kept.size() && text_width(table()) > width) kept[column] = false;
  }
  const std::size_t excess = std::max(text_width(table()), width) - width;
  const std::size_t longest = std::ranges::max(rows, {}, [](const TableRow& row) { return row[0].size(); })[0].size();
  const std::size_t room = std::max(longest, excess + kShortestName) - excess;
  for (TableRow& row : rows) {
    std::string& name = row[0];
    if (name.size() <= room) continue;
    const auto is_inside_a_letter = [&](std::size_t at) { return at < name.size() && (name[at] & 0xC0) == 0x80; };
    std::size_t first = room / 3;
    std::size_t end = first + name.size() - room + kGap.size();
    while (first > 0 && is_inside_a_letter(first)) --first;
    while (is_inside_a_letter(end)) ++end;
    name.replace(first, end - first, kGap);
  }
  return table();
}

std::size_t text_width(std::string_view text) {
  return std::ranges::max(split(text, '\n'), {}, &std::string_view::size).size();
}

std::string wrapped(std::string_view line, std::size_t width, std::string_view indent) {
  std::string text;
  for (std::size_t room = width; line.size() > room; room = std::max(width, indent.size()) - indent.size()) {
    std::size_t end = next_break(line, 0);
    if (end == std::string_view::npos) break;
    while (next_break(line, end + 1) <= room) end = next_break(line, end + 1);
    text += fmt::format("{}\n{}", line.substr(0, end), indent);
    line.remove_prefix(end + 1);
  }
  return fmt::format("{}{}\n", text, line);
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
