#include <fmt/format.h>

#include "support/console.h"
#include "support/error.h"
#include "support/table.h"
#include "support/text.h"
#include "tools/compare/comparison.h"
#include "tools/ridge/commands.h"
#include "tools/ridge/json_output.h"

namespace ridge {
namespace {

struct Options {
  std::string before;
  std::string after;
  std::string threshold = "5%";
  std::string metric = "real_time";
  bool allow_missing = false;
  bool json = false;
};

std::string percent(std::optional<double> change) { return change ? fmt::format("{:+.1f}%", 100 * *change) : ""; }

void print_text(const Comparison& result, const Gate& gate) {
  const auto time = [](std::optional<double> seconds) { return seconds ? format_seconds(*seconds) : ""; };
  std::vector<TableRow> rows = {{"benchmark", "old", "new", "change", "p", "verdict"}};
  std::map<Verdict, int> counts;
  int compared = 0;
  int untested = 0;
  for (const RowChange& row : result.rows) {
    rows.push_back({row.name, time(row.old_seconds), time(row.new_seconds), percent(row.change),
                    row.p_value ? fmt::format("{:.3f}", *row.p_value) : "", std::string(verdict_name(row.verdict)),
                    row.remark});
    ++counts[row.verdict];
    compared += row.change ? 1 : 0;
    untested += row.change && !row.p_value ? 1 : 0;
  }
  fmt::print("{}\n", format_table(rows, "<>>>><"));
  if (result.mean_change) fmt::print("geometric mean: {} over {} rows\n", percent(result.mean_change), compared);
  if (untested > 0) {
    fmt::print("no test of significance was possible for {} rows: it needs repetitions in both reports\n", untested);
  }
  std::vector<std::string> tally;
  tally.reserve(counts.size());
  for (const auto& [verdict, count] : counts) tally.push_back(fmt::format("{} {}", count, verdict_name(verdict)));
  fmt::print("{} at a threshold of {:g}%: {}\n", result.passed ? "PASS" : "FAIL", 100 * gate.threshold,
             fmt::join(tally, ", "));
}

Json to_json(const Comparison& result, const Gate& gate) {
  const auto number = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json rows = Json::array();
  for (const RowChange& row : result.rows) {
    rows.push_back({{"name", row.name},
                    {"verdict", verdict_name(row.verdict)},
                    {"old_seconds", number(row.old_seconds)},
                    {"new_seconds", number(row.new_seconds)},
                    {"change", number(row.change)},
                    {"p_value", number(row.p_value)},
                    {"remark", row.remark}});
  }
  return {{"passed", result.passed},
          {"threshold", gate.threshold},
          {"geomean_change", number(result.mean_change)},
          {"warnings", result.warnings},
          {"rows", rows}};
}

int compare(const Options& options) {
  const std::vector<std::string> metrics = {"real_time", "cpu_time"};
  if (std::ranges::count(metrics, options.metric) == 0) fail_unknown("metric", options.metric, metrics);
  const Gate gate{parse_threshold(options.threshold), options.allow_missing};
  const Report before = read_report(options.before, options.metric);
  const Comparison result = compare_reports(before, read_report(options.after, options.metric), gate);
  for (const std::string& warning : result.warnings) warn(warning);
  if (options.json) {
    print_json(to_json(result, gate));
  } else {
    print_text(result, gate);
  }
  return result.passed ? kExitFine : kExitFinding;
}

}  // namespace

void add_compare_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("compare", "Say what changed between two Google Benchmark JSON reports");
  command.option("OLD", "", options->before, "The earlier report");
  command.option("NEW", "", options->after, "The later report");
  command.option("--threshold", "PERCENT", options->threshold, "Smaller changes count as none");
  command.option("--metric", "NAME", options->metric, "real_time or cpu_time");
  command.flag("--allow-missing", options->allow_missing, "Pass even if NEW lacks rows that OLD has");
  command.flag("--json", options->json, "Print JSON");
  command.footer("Exit status: 1 if a row is slower, newly fails, or is missing; 2 if the reports share no row.");
  command.action([options] { return compare(*options); });
}

}  // namespace ridge
