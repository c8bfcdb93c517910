#include "bench/harness/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/harness/results_table.h"
#include "support/cli/table.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<std::string> contenders_in(const Standings& standings) {
  std::vector<std::string> names;
  for (const Row* row : standings.rows()) {
    if (std::ranges::count(names, contender_of(*row)) == 0) names.push_back(contender_of(*row));
  }
  return names;
}

char mark_of(const Standings& standings, const Row& row) {
  const RowResult& result = standings.of(row);
  if (!result.competes()) return result.is_unchecked() ? '?' : '!';
  const Row* fastest = standings.race_of(row)[0];
  if (fastest == &row) return '*';
  return result.time().ties_with(standings.of(*fastest).time()) ? '=' : ' ';
}

std::string summary_cell(const Standings& standings, const Row& row) {
  const RowResult& result = standings.of(row);
  if (!result.has_time()) return "no result  ";
  const std::optional<double> share = result.peak_percent();
  return fmt::format("{} {:4} {}", format_seconds(result.time().seconds), share ? fmt::format("{:3.0f}%", *share) : "",
                     mark_of(standings, row));
}

std::string summary_legend(const Standings& standings, std::size_t width) {
  std::vector<std::string> peaks;
  for (const Row* row : standings.rows()) {
    if (!standings.of(*row).has_time() || !row->has_peaks) continue;
    const std::string where =
        row->device
            ? fmt::format("{} of {}", counted(row->device().info().compute_units, "unit"), row->device().info().name)
            : counted(row->cpus(), "CPU") +
                  (has_own_peak(row->precision) ? fmt::format(" in {}", precision_name(row->precision)) : "");
    const std::string peak = fmt::format("{:.0f} on {}", row->peaks().peak_gflops, where);
    if (std::ranges::count(peaks, peak) == 0) peaks.push_back(peak);
  }
  const auto has_time = [&](const Row* row) { return standings.of(*row).has_time(); };
  if (peaks.empty()) return std::ranges::any_of(standings.rows(), has_time) ? "* fastest; = tied with it\n" : "";
  return wrapped(fmt::format("* fastest; = tied with it; % is the share of the measured peak, in GFLOP/s: {}",
                             fmt::join(peaks, ", ")),
                 width);
}

// Each table has the first column, and as many of the others as fit.
std::string in_blocks(const std::vector<TableRow>& table, std::size_t width) {
  const auto block = [&](Index first, Index end) {
    std::vector<TableRow> rows;
    for (const TableRow& row : table) {
      TableRow& own = rows.emplace_back(TableRow{row[0]});
      own.insert(own.end(), row.begin() + first, row.begin() + end);
    }
    return format_table(rows, "<>");
  };
  std::string text;
  for (Index first = 1, end = 2; first < std::ssize(table[0]); first = end++) {
    while (end < std::ssize(table[0]) && text_width(block(first, end + 1)) <= width) ++end;
    text += (first > 1 ? "\n" : "") + block(first, end);
  }
  return text;
}

}  // namespace

bool has_several_contenders(const Standings& standings) { return contenders_in(standings).size() > 1; }

std::string summary_table(const Standings& standings, std::size_t width) {
  const std::vector<std::string> contenders = contenders_in(standings);
  std::vector<TableRow> table = {{""}};
  for (const std::string& name : contenders) table[0].push_back(name + "  ");
  std::map<std::string, std::size_t> lines;  // by work
  for (const Row* row : standings.rows()) {
    const auto [line, is_new] = lines.try_emplace(row->work(), table.size());
    if (is_new) table.emplace_back(table[0].size()).front() = row->work();
    const auto column = std::ranges::find(contenders, contender_of(*row)) - contenders.begin();
    table[line->second][column + 1] = summary_cell(standings, *row);
  }
  return in_blocks(table, width) + summary_legend(standings, width) + notes_on_rows(standings, width);
}

}  // namespace ridge
