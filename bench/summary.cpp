#include "bench/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/ceilings.h"
#include "bench/statistics.h"
#include "support/table.h"

namespace ridge {

void Summary::add(const Run& run) {
  Result& result = results_[run.run_name.function_name];
  if (!error_of(run).empty()) {
    result.error = error_of(run);
  } else if (run.run_type == Run::RT_Iteration || (run.aggregate_name == "median" && result.seconds.empty())) {
    result.seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    result.peak_percent.push_back(run.counters.at("peak_percent"));
  }
}

std::vector<std::string> Summary::providers() const {
  std::vector<std::string> names;
  for (const Row& row : rows_) {
    if (results_.contains(row.name()) && std::ranges::count(names, row.provider) == 0) names.push_back(row.provider);
  }
  return names;
}

std::vector<std::string> Summary::cells(const Row& work) const {
  std::vector<std::string> texts;
  std::vector<double> times;
  Row rival = work;
  for (const std::string& provider : providers()) {
    rival.provider = provider;
    const auto found = results_.find(rival.name());
    times.push_back(HUGE_VAL);
    if (found == results_.end() || !found->second.error.empty()) {
      texts.emplace_back(found == results_.end() ? "" : "no result  ");
      continue;
    }
    times.back() = quantile(found->second.seconds, 0.5);
    texts.push_back(
        fmt::format("{} {:3.0f}%  ", format_seconds(times.back()), quantile(found->second.peak_percent, 0.5)));
  }
  const auto fastest = std::ranges::min_element(times);
  if (std::isfinite(*fastest)) texts[fastest - times.begin()].back() = '*';
  return texts;
}

std::string Summary::text() const {
  std::vector<TableRow> table = {{""}};
  for (const std::string& provider : providers()) table[0].push_back(provider + "  ");
  std::set<std::string> shown;
  std::set<Index> cpu_counts;
  std::string reasons;
  for (const Row& row : rows_) {
    if (!results_.contains(row.name())) continue;
    if (const std::string& error = results_.at(row.name()).error; !error.empty()) {
      reasons += fmt::format("{}: {}\n", row.name(), error);
    }
    const std::string work = row.family + "/" + row.settings;
    if (!shown.insert(work).second) continue;
    cpu_counts.insert(row.cpus());
    table.push_back(cells(row));
    table.back().insert(table.back().begin(), work);
  }
  std::string legend = "* fastest; % is the share of the measured peak, in GFLOP/s";
  for (const Index cpus : cpu_counts) {
    legend += fmt::format("{} {:.0f} on {} CPU{}", cpus == *cpu_counts.begin() ? ":" : ",", ceilings(cpus).peak_gflops,
                          cpus, cpus == 1 ? "" : "s");
  }
  return format_table(table, "<>") + legend + "\n" + reasons;
}

}  // namespace ridge
