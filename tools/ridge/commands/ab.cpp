#include <cstdlib>

#include "bench/hardware/peaks.h"
#include "support/error.h"
#include "tools/ab/sampling.h"
#include "tools/compare/gate.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {
namespace {

struct Options {
  std::string before;
  std::string after;
  std::string filter;
  std::string budget = "20s";
  std::string min_time = "0.01s";
  std::string timeout = "10m";
  std::vector<std::string> arguments;
  GateCommand gate;
};

int run_ab(const Options& options) {
  const auto program = [&](const std::string& path) {
    return BenchmarkProgram{path, options.arguments, options.gate.metric(),
                            parse_seconds("--min-time", options.min_time), parse_seconds("--timeout", options.timeout)};
  };
  if (options.gate.gate().counts)
    fail("counts of instructions repeat, so give one report of each build to 'ridge compare'");
  setenv(kPeaksVariable, "off", 1);
  return options.gate.print_result(compare_programs(program(options.before), program(options.after), options.filter,
                                                    options.gate.gate(), parse_seconds("--budget", options.budget)));
}

}  // namespace

void add_ab_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("ab", "Compare two Google Benchmark programs, row by row in fresh processes");
  command.option("OLD", "", options->before, "The earlier program");
  command.option("NEW", "", options->after, "The later program");
  command.option("--filter", "REGEX", options->filter, "Only these rows");
  command.option("--budget", "SECONDS", options->budget, "Stop sampling a row after this long, if it has eight pairs");
  command.option("--min-time", "SECONDS", options->min_time, "Time each sample for at least this long");
  command.option("--timeout", "SECONDS", options->timeout, "Give up on a process after this long");
  options->gate.add_to(command);
  command.rest(options->arguments);
  command.footer(
      "Arguments after -- go to both programs.\n"
      "Exit status: 1 if a row is slower, has more memory or error, newly fails, or is missing; 2 if the programs "
      "share no row.");
  command.action([options] { return run_ab(*options); });
}

}  // namespace ridge
