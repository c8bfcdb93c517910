#include <algorithm>

#include "support/error.h"
#include "tools/compare/gate.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {
namespace {

struct Options {
  std::string before;
  std::string after;
  GateCommand gate;
};

int compare(const Options& options) {
  const std::string& metric = options.gate.metric();
  const Gate gate = options.gate.gate();
  const auto read = [&](const std::string& file) {
    Report report = read_report(file, metric);
    const auto has_it = [&](const ReportRow& row) { return row.counters.contains(metric); };
    if (!metric.ends_with("_time") && std::ranges::none_of(report.rows, has_it)) {
      fail("'{}' has no row with the counter {}{}", file, metric,
           gate.counts ? "; measure it with --instructions" : "");
    }
    return report;
  };
  const Report before = read(options.before);
  return options.gate.print_result(compare_reports(before, read(options.after), gate));
}

}  // namespace

void add_compare_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("compare", "Say what changed between two Google Benchmark JSON reports");
  command.option("OLD", "", options->before, "The earlier report");
  command.option("NEW", "", options->after, "The later report");
  options->gate.add_to(command);
  command.footer(
      "Exit status: 1 if a row is slower, has more memory or error, newly fails, or is missing; 2 if the reports share "
      "no row.");
  command.action([options] { return compare(*options); });
}

}  // namespace ridge
