#include "tools/compare/gate.h"

#include <fmt/format.h>

#include <cmath>

#include "bench/reports/context.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"

namespace ridge {
namespace {

// "5%" is 0.05.
double parse_percentage(std::string_view name, std::string_view text) {
  const bool marked = text.ends_with('%');
  const double percent = parse_number<double>(trim(text.substr(0, text.size() - (marked ? 1 : 0)))).value_or(-1);
  if (!std::isfinite(percent) || percent < 0) fail("{}: '{}' is not a percentage, such as 5%", name, text);
  if (!marked && percent > 0 && percent < 1) {
    fail("{}: '{}' is ambiguous; write {:g}% or {:g}%", name, text, 100 * percent, percent);
  }
  return percent / 100;
}

void print_rows(const Comparison& result, const Gate& gate) {
  const auto time = [&](std::optional<double> sample) {
    if (!sample) return std::string();
    return gate.counts ? fmt::format("{:.0f}", *sample) : format_seconds(*sample);
  };
  std::vector<TableRow> rows = {{"benchmark", "old", "new", "change", "interval", "verdict"}};
  for (const RowChange& row : result.rows) {
    rows.push_back({row.name, time(row.old_seconds), time(row.new_seconds), change_text(row.change),
                    interval_text(row.interval), std::string(verdict_name(row.verdict)), row.remark});
  }
  fmt::print("{}\n", format_table(rows, "<>>>><"));
  for (const RowChange& row : result.rows) {
    for (const std::string& growth : row.growths) fmt::print("{}: {}\n", printable(row.name), growth);
  }
}

void print_tally(const Comparison& result, const Gate& gate) {
  std::map<Verdict, int> counts;
  int compared = 0;
  int tested = 0;
  int grown = 0;
  for (const RowChange& row : result.rows) {
    ++counts[row.verdict];
    compared += row.change ? 1 : 0;
    tested += row.interval ? 1 : 0;
    grown += row.growths.empty() ? 0 : 1;
  }
  if (result.mean_change) fmt::print("geometric mean: {} over {} rows\n", change_text(result.mean_change), compared);
  if (tested < compared && !gate.counts) {
    fmt::print("no test of significance was possible for {} rows: it needs repetitions in both reports\n",
               compared - tested);
  }
  if (tested > 0 && !result.independent) {
    fmt::print("repetitions that share a process make these intervals too narrow; 'ridge ab' avoids that\n");
  }
  std::vector<std::string> tally;
  tally.reserve(counts.size() + 1);
  for (const auto& [verdict, count] : counts) tally.push_back(fmt::format("{} {}", count, verdict_name(verdict)));
  if (grown > 0) tally.push_back(fmt::format("{} with more memory or error", grown));
  fmt::print("{} at a threshold of {:g}%: {}\n", result.passed ? "PASS" : "FAIL", 100 * gate.threshold,
             fmt::join(tally, ", "));
}

Json comparison_json(const Comparison& result, const Gate& gate) {
  Json rows = Json::array();
  for (const RowChange& row : result.rows) {
    rows.push_back({{"name", row.name},
                    {"verdict", verdict_name(row.verdict)},
                    {gate.counts ? "old_instructions" : "old_seconds", or_null(row.old_seconds)},
                    {gate.counts ? "new_instructions" : "new_seconds", or_null(row.new_seconds)},
                    {"change", or_null(row.change)},
                    {"interval", row.interval ? Json{row.interval->low, row.interval->high} : Json()},
                    {"p_value", or_null(row.p_value)},
                    {"remark", row.remark},
                    {"growths", row.growths}});
  }
  return {{"passed", result.passed},
          {"threshold", gate.threshold},
          {"geomean_change", or_null(result.mean_change)},
          {"independent", result.independent},
          {"warnings", result.warnings},
          {"rows", rows}};
}

}  // namespace

void GateCommand::add_to(Command& command) {
  command.option("--threshold", "PERCENT", threshold_,
                 "Smaller changes count as none (default: 5%, and 0.5% for instructions)");
  command.option("--memory-threshold", "PERCENT", memory_threshold_, "Fail if a row's memory grows by more");
  command.option("--error-factor", "N", error_factor_, "Fail if a row's max_error grows by more than this many times");
  command.option("--metric", "NAME", metric_, "real_time, cpu_time, p50_ms, or the instructions of --instructions");
  command.flag("--allow-missing", allow_missing_, "Pass even if NEW lacks rows that OLD has");
  command.flag("--json", json_, "Print JSON");
}

Gate GateCommand::gate() const {
  const double factor = parse_number<double>(error_factor_).value_or(0);
  if (std::isnan(factor) || factor < 1) fail("--error-factor: '{}' is not a number of at least 1", error_factor_);
  const bool counts = metric() == kInstructionsCounter;
  return {parse_percentage("--threshold", !threshold_.empty() ? threshold_ : (counts ? "0.5%" : "5%")),
          parse_percentage("--memory-threshold", memory_threshold_), factor, allow_missing_, counts};
}

const std::string& GateCommand::metric() const {
  const std::vector<std::string> metrics = {"real_time", "cpu_time", "p50_ms", kInstructionsCounter};
  if (std::ranges::count(metrics, metric_) == 0) fail_unknown("metric", metric_, metrics);
  return metric_;
}

int GateCommand::print_result(const Comparison& result) const {
  for (const std::string& warning : result.warnings) warn(warning);
  if (json_) {
    print_json(comparison_json(result, gate()));
  } else {
    print_rows(result, gate());
    print_tally(result, gate());
  }
  return result.passed ? kExitFine : kExitFinding;
}

}  // namespace ridge
