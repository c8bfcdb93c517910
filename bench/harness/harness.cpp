#include "bench/harness/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "bench/harness/reporter.h"
#include "bench/harness/results_table.h"
#include "bench/harness/run_context.h"
#include "bench/harness/runner.h"
#include "bench/harness/summary.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/self.h"
#include "support/text.h"

namespace ridge {
namespace {

void initialize_google_benchmark(std::vector<std::string>& flags) {
  std::vector<char*> pointers(flags.size());
  std::ranges::transform(flags, pointers.begin(), [](std::string& flag) { return flag.data(); });
  int count = static_cast<int>(pointers.size());
  // It would print its help and exit with 0.
  benchmark::Initialize(&count, pointers.data(), [] {
    tell("error", "a --benchmark_ flag has a bad value; see --help");
    std::exit(kExitBadInput);
  });
  if (count > 1) fail("Google Benchmark does not take '{}'; see --help", pointers[1]);
}

void require_any_runnable(const std::vector<Row>& rows) {
  std::exception_ptr first;
  for (const Row& row : rows) {
    if (!row.require_runnable || !passes_filter(row)) continue;
    try {
      return row.require_runnable();
    } catch (const InputError&) {
      if (first == nullptr) first = std::current_exception();
    }
  }
  if (first != nullptr) std::rethrow_exception(first);
}

// For the filter ".", which is also its default, Google Benchmark copies its list of rows again for each row.
std::string filter_to_run() {
  const std::string filter = benchmark::GetBenchmarkFilter();
  return filter.empty() || filter == "all" || filter == "." ? ".+" : filter;
}

void register_row(const Row& row, Runner& runner) {
  const auto body = [&](benchmark::State& state) { runner.run(row, state); };
  auto* registered = benchmark::RegisterBenchmark(row.name().c_str(), body);
  if (row.iterations > 0) registered->Iterations(row.iterations);
  if (row.timed_by_worker) {
    registered->UseManualTime();
  } else {
    registered->UseRealTime();
  }
}

}  // namespace

RunResult run_rows(const std::vector<Row>& all_rows, Arguments arguments, const RunOptions& run_options) {
  // The report is drafted in memory, so that an interrupted run leaves the file as it was.
  const MemoryFile draft;
  arguments.flags.push_back("--benchmark_out=" + draft.path().string());
  // Networks read best in milliseconds and kernels in microseconds; a flag of the user's comes later and wins.
  arguments.flags.insert(arguments.flags.begin() + 1,
                         all_rows.at(0).timed_by_worker ? "--benchmark_time_unit=ms" : "--benchmark_time_unit=us");
  initialize_google_benchmark(arguments.flags);

  std::vector<Row> rows;
  std::ranges::copy_if(all_rows, std::back_inserter(rows),
                       [&](const Row& row) { return !run_options.excluded_rows.contains(row.full_name()); });
  RunContext context;
  const auto describe_sweep = [&](const std::vector<Row>& running) {
    context.add_sweep(running, all_rows);
    context.add({{"command_line", arguments.text()}});
    if (!run_options.shard.empty()) context.add({{"shard", run_options.shard}});
  };
  const Index row_count = std::ranges::count_if(rows, passes_filter);
  if (row_count == 0 && std::ranges::any_of(all_rows, passes_filter)) {
    if (arguments.only_lists()) return {};
    note("there is no row left to run");
    describe_sweep({});
    const std::string report = json_report(Reporter::Context(), {});
    run_options.on_progress(report);
    return {.report = report};
  }

  if (!arguments.only_lists()) require_any_runnable(all_rows);

  Standings standings(rows);
  const auto number = [&](const char* flag) { return parse_number<double>(arguments.flag(flag)).value_or(0); };
  const Index repetitions = std::max(static_cast<Index>(number("benchmark_repetitions")), Index{1});
  Runner runner(standings, context, row_count * repetitions, number("benchmark_min_warmup_time") > 0,
                run_options.cooling_seconds);
  for (const Row& row : rows) register_row(row, runner);

  const bool shows_rows = run_options.console_output == ConsoleOutput::table;
  const std::string format = shows_rows ? arguments.flag("benchmark_format") : "";
  const std::string file_format = arguments.flag("benchmark_out_format");
  const bool shows_table = shows_rows && format.empty();
  bool started = false;
  Reporter display(format, standings, run_options.keeps_samples, benchmark::CreateDefaultDisplayReporter());
  display.on_start = [&] {
    started = true;
    describe_sweep(rows);
    // A console prints the context first.
    if (format == "console" || file_format == "console")
      std::ranges::for_each(rows, [&](const Row& row) { context.add_device_of(row); });
    if (shows_table) fmt::print("{}", machine_lines(rows, output_width()));
    if (!emulator().empty()) warn(fmt::format("this runs under {}, so its times say nothing of speed", emulator()));
  };
  Noise noise;
  display.on_finish = [&] {
    noise = runner.finish();
    context.add(noise.context());
  };
  display.on_run = run_options.on_run;
  benchmark::ConsoleReporter plain_console(benchmark::ConsoleReporter::OO_None);
  Reporter file(file_format.empty() ? "json" : file_format, standings, run_options.keeps_samples, &plain_console);
  file.on_progress = run_options.on_progress;

  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&display, &file, filter_to_run());
  if (matched == 0) return {kExitBadInput};  // Google Benchmark has said why
  if (!started) return {};                   // it only listed the rows

  if (shows_table) {
    fmt::print("\n{}{}", results_table(standings, standings.races(), output_width()),
               notes_on_rows(standings, output_width()));
  } else if (run_options.console_output == ConsoleOutput::summary ||
             (format == "console" && has_several_contenders(standings))) {
    fmt::print("\n{}", summary_table(standings, output_width()));
  }
  if (!noise.warning().empty()) warn(noise.warning());
  return {runner.any_failed() ? kExitFinding : kExitFine, read_file(draft.path())};
}

int run_rows_silently(const std::vector<Row>& rows, const std::vector<std::string>& command_line, const Path& report,
                      const std::function<void(const Run&)>& on_run) {
  Arguments arguments;
  arguments.whole = command_line;
  arguments.flags = {command_line.at(0), "--benchmark_out_format=json"};
  check_writable(report);
  const RunResult result = run_rows(rows, arguments, {.console_output = ConsoleOutput::nothing, .on_run = on_run});
  if (result.report) write_file(report, *result.report);
  return result.status;
}

}  // namespace ridge
