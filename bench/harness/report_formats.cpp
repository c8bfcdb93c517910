#include "bench/harness/report_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

#include "bench/reports/axes_json.h"
#include "support/cli/table.h"
#include "support/io/spreadsheet.h"

// Google Benchmark deprecates its CSV reporter, but still offers it to users.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace ridge {
namespace {

Axes axes_of(const Run& run) { return RowName(run.run_name.function_name).axes; }

// Pairs of a bin's start in milliseconds and its runs. Every row has the same bins, so that their counts add up.
std::string histogram_json(std::span<const double> latencies) {
  constexpr double kBinRatio = 1.02;
  std::map<double, long> counts;
  for (const double seconds : latencies)
    ++counts[std::floor(std::log(std::max(1e3 * seconds, 1e-6)) / std::log(kBinRatio))];
  std::vector<std::string> pairs;
  pairs.reserve(counts.size());
  for (const auto& [bin, count] : counts) pairs.push_back(fmt::format("[{:.4g},{}]", std::pow(kBinRatio, bin), count));
  return fmt::format("[{}]", fmt::join(pairs, ","));
}

std::string added_fields(const Run& run, bool with_samples) {
  std::string text;
  const auto add = [&](std::string_view key, const std::string& value) {
    text += fmt::format(",\n      \"{}\": {}", key, value);
  };
  add(kAxesKey, json_text(axes_json(axes_of(run)), -1));
  if (run.latencies.empty()) return text;
  add("histogram_ms", histogram_json(run.latencies));
  if (!with_samples) return text;
  std::vector<double> milliseconds(run.latencies.size());
  std::ranges::transform(run.latencies, milliseconds.begin(), [](double seconds) { return 1e3 * seconds; });
  add("samples_ms", fmt::format("[{:.7g}]", fmt::join(milliseconds, ",")));
  return text;
}

// Google Benchmark quotes its cells, which does not keep a spreadsheet from running one that starts like a formula.
benchmark::BenchmarkReporter::Run kept_as_text(Run run) {
  for (std::string* cell : {&run.run_name.function_name, &run.report_label, &error_of(run)}) {
    if (is_formula(*cell)) cell->insert(cell->begin(), '\'');
  }
  return run;
}

}  // namespace

std::string json_report(const benchmark::BenchmarkReporter::Context& context, const std::vector<Run>& runs,
                        bool with_samples) {
  std::ostringstream stream;
  benchmark::JSONReporter json;
  json.SetOutputStream(&stream);
  json.ReportContext(context);
  std::string text = stream.str();
  for (const Run& run : runs) {
    stream.str("");
    json.ReportRuns({run});
    std::string entry = stream.str();
    text += entry.insert(entry.rfind('\n'), added_fields(run, with_samples));
  }
  stream.str("");
  json.Finalize();
  return text + stream.str();
}

std::string csv_report(const std::vector<Run>& runs) {
  std::vector<benchmark::BenchmarkReporter::Run> plain;
  std::set<std::string> counters;
  TableRow keys;
  for (const Run& run : runs) {
    plain.push_back(kept_as_text(run));
    for (const auto& counter : run.counters) counters.insert(counter.first);
    for (const Axis& axis : axes_of(run)) {
      if (std::ranges::count(keys, axis.first) == 0) keys.push_back(axis.first);
    }
  }
  counters.erase("items_per_second");  // it is among the columns that every line has
  std::ostringstream stream;
  benchmark::CSVReporter csv;
  csv.SetOutputStream(&stream);
  csv.ReportRuns(plain);

  const std::string table = stream.str();
  const std::vector<std::string_view> lines = split(table, '\n');
  std::string text = fmt::format("{},{}", lines.at(0), csv_line(keys));
  for (std::size_t i = 0; i < runs.size(); ++i) {
    TableRow cells(keys.size());
    for (const auto& [key, value] : axes_of(runs[i])) cells[std::ranges::find(keys, key) - keys.begin()] = value;
    // The line of a row that did not run ends before the counters.
    const std::size_t missing = error_of(runs[i]).empty() ? 0 : counters.size();
    text += fmt::format("{}{},{}", lines.at(i + 1), std::string(missing, ','), csv_line(cells));
  }
  return text;
}

}  // namespace ridge
