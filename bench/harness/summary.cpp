#include "bench/harness/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/validation/cross_check.h"
#include "bench/validation/usefulness.h"
#include "support/cli/table.h"
#include "support/numeric/statistics.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string column_of(const Row& row) { return row.provider + row.choices; }

}  // namespace

void Summary::add(const Run& run) {
  Result& result = results_[run.run_name.function_name];
  if (!error_of(run).empty()) {
    result.error = error_of(run);
  } else if (run.run_type == Run::RT_Iteration || (run.aggregate_name == "median" && result.seconds.empty())) {
    result.seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    const auto share = run.counters.find("peak_percent");
    result.peak_percent.push_back(share != run.counters.end() ? share->second.value : NAN);
    const auto cosine = run.counters.find(kPrecisionCosine);
    result.useless = cosine != run.counters.end() && cosine->second.value < kLeastUsefulCosine;
    result.unchecked = says_unchecked(run.report_label);
  }
}

std::vector<std::string> Summary::columns() const {
  std::vector<std::string> names;
  for (const Row& row : rows_) {
    if (results_.contains(row.name()) && std::ranges::count(names, column_of(row)) == 0)
      names.push_back(column_of(row));
  }
  return names;
}

std::vector<std::string> Summary::cells(const std::vector<std::string>& names) const {
  std::vector<std::string> texts;
  std::vector<double> times;
  for (const std::string& name : names) {
    const auto found = results_.find(name);
    times.push_back(HUGE_VAL);
    if (found == results_.end() || !found->second.error.empty()) {
      texts.emplace_back(found == results_.end() ? "" : "no result  ");
      continue;
    }
    times.back() = median(found->second.seconds);
    const double share = median(found->second.peak_percent);
    texts.push_back(fmt::format("{} {:4}  ", format_seconds(times.back()),
                                std::isnan(share) ? "" : fmt::format("{:3.0f}%", share)));
    if (!found->second.useless && !found->second.unchecked) continue;
    times.back() = HUGE_VAL;
    texts.back().back() = found->second.unchecked ? '?' : '!';
  }
  const auto fastest = std::ranges::min_element(times);
  if (std::isfinite(*fastest)) texts[fastest - times.begin()].back() = '*';
  return texts;
}

std::string Summary::legend() const {
  std::vector<std::string> peaks;
  for (const Row& row : rows_) {
    if (!results_.contains(row.name()) || !results_.at(row.name()).error.empty()) continue;
    const std::string where =
        row.device
            ? fmt::format("{} of {}", counted(row.device().info().compute_units, "unit"), row.device().info().name)
            : counted(row.cpus(), "CPU") +
                  (has_own_peak(row.precision) ? fmt::format(" in {}", precision_name(row.precision)) : "");
    const std::string peak = fmt::format("{:.0f} on {}", row.peaks().peak_gflops, where);
    if (std::ranges::count(peaks, peak) == 0) peaks.push_back(peak);
  }
  if (peaks.empty()) return "";
  return fmt::format("* fastest; % is the share of the measured peak, in GFLOP/s: {}\n", fmt::join(peaks, ", "));
}

std::string Summary::text() const {
  std::vector<TableRow> table = {{""}};
  const std::vector<std::string> headings = columns();
  for (const std::string& column : headings) table[0].push_back(column + "  ");
  std::map<std::string, std::vector<std::string>> rows_by_work;  // for each piece of work, each column's row
  for (const Row& row : rows_) {
    const auto column = std::ranges::find(headings, column_of(row));
    if (column == headings.end()) continue;
    rows_by_work.try_emplace(row.work(), headings.size()).first->second[column - headings.begin()] = row.name();
  }
  std::set<std::string> shown;
  std::string reasons;
  for (const Row& row : rows_) {
    if (!results_.contains(row.name())) continue;
    if (const std::string& error = results_.at(row.name()).error; !error.empty()) {
      reasons += fmt::format("{}: {}\n", row.name(), error);
    } else if (results_.at(row.name()).useless) {
      reasons += fmt::format("! {}: it cannot win, since its cosine against f32 is under {:g}\n", row.name(),
                             kLeastUsefulCosine);
    } else if (results_.at(row.name()).unchecked) {
      reasons += fmt::format("? {}: it cannot win, since it is {}\n", row.name(), kUnchecked);
    }
    const std::string work = row.work();
    if (!shown.insert(work).second) continue;
    table.push_back(cells(rows_by_work[work]));
    table.back().insert(table.back().begin(), work);
  }
  return format_table(table, "<>") + legend() + reasons;
}

}  // namespace ridge
