#include "bench/harness/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/harness/shard.h"
#include "bench/remote/agent.h"
#include "bench/remote/controller.h"
#include "support/cli/console.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::string_view kHelpFooter = R"(
LIST is 1,2,4 or 1..4, or 1..32x2 for doubling.

Every flag of Google Benchmark works, among them:
  --benchmark_list_tests                   list the rows and stop
  --benchmark_filter=REGEX                 run only these rows
  --benchmark_min_time=SECONDS             time each row for at least this long
  --benchmark_repetitions=N                repeat in fresh processes, for 'ridge compare'
  --benchmark_enable_random_interleaving   shuffle the repetitions of all rows
  --benchmark_out=FILE                     also write a JSON report
  --benchmark_format=console|json|csv      print that in the place of Ridge's table

Exit status: 0 fine; 1 a row failed its check, crashed or hung, one of several models or sizes did not load, or a
connection was lost; 2 bad input. A sweep may have up to 100000 rows.)";

struct SharedOptions {
  bool summary_only = false;
  bool keeps_samples = false;
  bool resume = false;
  bool is_agent = false;
  std::string shard;
  std::string cool;
  std::vector<std::string> targets;
  std::vector<std::string> builds;
};

double cooling_seconds(const SharedOptions& options) {
  return options.cool.empty() || trim(options.cool) == "0" ? 0 : parse_seconds("--cool", options.cool);
}

bool reports_json(const Arguments& arguments) {
  const std::string format = arguments.flag("benchmark_out_format");
  return format.empty() || format == "json";
}

RunResult run_shard(const SharedOptions& options, const Arguments& arguments, const Sweep& sweep,
                    RunOptions run_options) {
  run_options.console_output = options.summary_only ? ConsoleOutput::summary : ConsoleOutput::table;
  run_options.cooling_seconds = cooling_seconds(options);
  run_options.keeps_samples = options.keeps_samples;
  const std::vector<Row> rows = sweep.make_rows(arguments.only_lists());
  if (!options.shard.empty()) {
    const Shard shard(options.shard);
    run_options.shard = shard.text();
    run_options.excluded_rows.merge(shard.rows_of_others(rows));
  }
  return run_rows(rows, arguments, run_options);
}

int run_locally(const SharedOptions& options, const Arguments& arguments, const Sweep& sweep) {
  Checkpoint checkpoint(arguments.flag("benchmark_out"), {""}, options.resume, arguments.text());
  RunOptions run_options{.excluded_rows = checkpoint.timed_rows("")};
  if (reports_json(arguments)) run_options.on_progress = [&](const std::string& report) { checkpoint.add("", report); };
  const RunResult result = run_shard(options, arguments, sweep, run_options);
  if (result.report) checkpoint.close(options.resume ? checkpoint.text() : *result.report);
  return result.status;
}

int run_remotely(const SharedOptions& options, const Arguments& arguments, const Sweep& sweep) {
  cooling_seconds(options);
  RemoteSweep remote{.builds = options.builds, .sets_cooling = !options.cool.empty()};
  for (const std::string& text : parse_names("--target", options.targets)) {
    const Target target(text);
    if (std::ranges::count(remote.targets, target.name, &Target::name) > 0)
      fail("--target: '{}' is there twice", target.name);
    remote.targets.push_back(target);
  }
  if (!options.shard.empty()) Shard{options.shard};
  Checkpoint checkpoint(arguments.flag("benchmark_out"), names_of(remote.targets), options.resume, arguments.text());

  std::vector<std::string> local = {"--target", "--target-build", "--benchmark_out"};
  local.insert(local.end(), sweep.file_options.begin(), sweep.file_options.end());
  remote.arguments = arguments.without(local);
  // It may come from the environment, which the target does not share.
  if (const std::string format = arguments.flag("benchmark_format"); !format.empty()) {
    remote.arguments.push_back("--benchmark_format=" + format);
  }
  std::ranges::copy(sweep.pack(remote.bundle), std::back_inserter(remote.arguments));
  remote.shows_output = arguments.flag("benchmark_format") != "json" || options.summary_only || arguments.only_lists();

  const int status = run_on_targets(remote, checkpoint);
  if (arguments.only_lists() || (status != kExitFine && !checkpoint.has_new_rows())) return status;
  if (!remote.shows_output) fmt::print("{}", checkpoint.text());
  checkpoint.close(checkpoint.text());
  return status;
}

}  // namespace

int run_benchmark_program(Command& command, int argc, char** argv, const Sweep& sweep) {
  const Arguments arguments(argc, argv);
  SharedOptions options;
  command.flag("--summary", options.summary_only, "Print a shorter table, with a column for each provider");
  command.flag("--samples", options.keeps_samples, "Keep the time of every run of a network in the JSON");
  command.option("--target", "URL", options.targets,
                 "Run on ssh://[USER@]HOST[:PORT] or adb://[SERIAL]; may be repeated");
  command.option("--cool", "SECONDS", options.cool,
                 "Before each repetition, wait this long at most for the CPUs to cool (default: 0, and 10 on a phone)");
  command.option("--target-build", "DIR", options.builds, "A build for a target of another architecture");
  command.option("--shard", "I/N", options.shard, "Run only part I of N, counting from 1; 'ridge merge' joins them");
  command.flag("--resume", options.resume, "Keep the rows that an interrupted run timed for this --benchmark_out");
  command.flag(kAgentFlag, options.is_agent, "");
  command.hide(kAgentFlag);
  command.footer(std::string(kHelpFooter.substr(1)));
  command.action([&] {
    if (options.is_agent) {
      silence_progress();
      return run_shard(options, arguments, sweep,
                       {.excluded_rows = listen_to_controller(), .on_progress = send_to_controller})
          .status;
    }
    if ((options.resume || !options.targets.empty()) && !reports_json(arguments)) {
      fail("--resume and --target write JSON; 'ridge report' makes CSV of it");
    }
    return options.targets.empty() ? run_locally(options, arguments, sweep) : run_remotely(options, arguments, sweep);
  });
  return command.run(arguments.own);
}

}  // namespace ridge
