#include "bench/harness/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <map>
#include <optional>
#include <regex>
#include <set>
#include <utility>

#include "bench/hardware/peaks.h"
#include "bench/harness/noise.h"
#include "bench/harness/reporter.h"
#include "bench/harness/summary.h"
#include "bench/reports/context.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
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

// Whether --benchmark_filter lets a row run. Google Benchmark keeps its matches to itself.
bool passes_filter(const Row& row) {
  const std::string filter = benchmark::GetBenchmarkFilter();
  if (filter.empty() || filter == "all") return true;
  const bool inverted = filter.starts_with('-');
  try {
    return std::regex_search(row.full_name(), std::regex(filter.substr(inverted ? 1 : 0), std::regex::extended)) !=
           inverted;
  } catch (const std::regex_error& error) {
    fail("--benchmark_filter: {}", error.what());
  }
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

void add_peaks(ContextEntries& context, std::string_view prefix, Index cpus, const Peaks& measured) {
  if (std::isnan(measured.peak_gflops)) return;
  context.emplace_back(fmt::format("{}peak_gflops_{}", prefix, cpus), fmt::format("{:.1f}", measured.peak_gflops));
  context.emplace_back(fmt::format("{}memory_gbps_{}", prefix, cpus), fmt::format("{:.1f}", measured.memory_gbps));
}

void add_cpus(ContextEntries& context, const std::vector<Row>& rows) {
  std::map<Index, std::set<Precision>> precisions;  // by the number of CPUs
  for (const Row& row : rows) precisions[row.cpus()].insert(row.precision);
  for (const auto& [cpus, used] : precisions) {
    add_peaks(context, "", cpus, peaks(cpus));
    for (const Precision precision : used) {
      if (has_own_peak(precision))
        add_peaks(context, fmt::format("{}_", precision_name(precision)), cpus, peaks(cpus, precision));
    }
  }
}

// A driver is started only for rows that will run.
void add_device(ContextEntries& context, const std::vector<Row>& rows) {
  std::set<Index> cpu_counts;
  bool described = false;
  for (const Row& row : rows) {
    if (!row.device || cpu_counts.contains(row.cpus()) || !passes_filter(row)) continue;
    cpu_counts.insert(row.cpus());
    try {
      Device& device = row.device();
      if (!std::exchange(described, true))
        std::ranges::copy(describe_device(device.info()), std::back_inserter(context));
      add_peaks(context, device.info().api + "_", row.cpus(), peaks(device));
    } catch (const std::runtime_error&) {
      // The row meets the same trouble, and reports it.
    }
  }
}

// The fingerprints of all rows, including the excluded ones, since a resumed report keeps those.
ContextEntries describe_inputs(const std::vector<Row>& all_rows) {
  std::map<std::string, std::string> digests;
  for (const Row& row : all_rows) {
    for (const auto& [key, digest] : row.fingerprints) {
      if (!digests.contains(key) && passes_filter(row)) digests[key] = digest();
    }
  }
  return {digests.begin(), digests.end()};
}

void add_to_context(const ContextEntries& context) {
  for (const auto& [key, value] : context) benchmark::AddCustomContext(key, printable(value));
}

ContextEntries describe_run(const std::vector<Row>& rows, const Arguments& arguments, const RunOptions& run_options) {
  ContextEntries context = describe_setup();
  context.emplace_back("ridge_report_version", std::to_string(kReportVersion));
  context.emplace_back("repetitions_in", "fresh processes");
  context.emplace_back("command_line", arguments.text());
  if (!run_options.shard.empty()) context.emplace_back("shard", run_options.shard);
  add_cpus(context, rows);
  add_device(context, rows);
  return context;
}

// Google Benchmark calls a row with more and more iterations until it has enough, and then with that many for each
// further repetition. Each repetition has a PreparedRow of its own. Only one exists at a time, so no row runs beside
// another's threads or memory.
class Runner {
 public:
  bool any_failed() const { return any_failed_; }

  Noise finish() {
    prepared_.reset();
    return noise_.finish();
  }

  void run(const Row& row, benchmark::State& state) {
    if (!reasons_.contains(&row)) try_to_measure(row, state);
    clear_progress();
    if (!reasons_.contains(&row)) return;
    // Google Benchmark insists that a failed repetition counts as many iterations as the others.
    if (state.iterations() == 0) state.KeepRunningBatch(state.max_iterations);
    state.SkipWithError(printable(reasons_[&row]).c_str());
  }

 private:
  void try_to_measure(const Row& row, benchmark::State& state) {
    try {
      const Index before = std::exchange(iterations_[&row], state.max_iterations);
      if (&row != current_ || state.max_iterations <= before) {
        prepared_.reset();
        noise_.sample_speed();
        current_ = &row;
        warn_if_crowded(row);
        show_progress("checking " + row.name());
        prepared_ = row.prepare(before > 0);
      }
      show_progress("timing " + row.name());
      prepared_->measure(state);
    } catch (const Unsupported& reason) {
      reasons_[&row] = fmt::format("skipped: {}", reason.what());
    } catch (const std::exception& error) {
      reasons_[&row] = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
      any_failed_ = true;
      prepared_.reset();
    }
  }

  void warn_if_crowded(const Row& row) {
    const Index cpus = std::min(row.cores, machine().usable_cpus());
    if (row.threads <= cpus || !crowded_.emplace(row.threads, cpus).second) return;
    warn(fmt::format("{} threads share {} CPU{}, so their times include waiting for one", row.threads, cpus,
                     cpus == 1 ? "" : "s"));
  }

  const Row* current_ = nullptr;
  std::unique_ptr<PreparedRow> prepared_;
  std::map<const Row*, Index> iterations_;  // of the last call
  std::map<const Row*, std::string> reasons_;
  NoiseWatch noise_;
  std::set<std::pair<Index, Index>> crowded_;
  bool any_failed_ = false;
};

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

std::string Row::work() const {
  std::string shared = settings;
  return family + "/" + shared.erase(shared.rfind(choices), choices.size());
}

std::string Row::full_name() const {
  return name() + (iterations > 0 ? fmt::format("/iterations:{}", iterations) : "") +
         (timed_by_worker ? "/manual_time" : "/real_time");
}

void check_row_count(std::initializer_list<std::size_t> lengths) {
  double count = 1;
  for (const std::size_t length : lengths) count *= static_cast<double>(length);
  if (count <= kMaxRows) return;
  fail("this sweep has {:.0f} rows or more, and the limit is {}; shorten its lists", count, kMaxRows);
}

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
  if (std::ranges::none_of(rows, passes_filter) && std::ranges::any_of(all_rows, passes_filter)) {
    if (arguments.only_lists()) return {};
    note("there is no row left to run");
    add_to_context(describe_run({}, arguments, run_options));
    add_to_context(describe_inputs(all_rows));
    const std::string report = json_report(Reporter::Context(), {});
    run_options.on_progress(report);
    return {.report = report};
  }

  if (!arguments.only_lists()) require_any_runnable(all_rows);

  Runner runner;
  for (const Row& row : rows) register_row(row, runner);

  Summary summary(rows);
  bool started = false;
  benchmark::BenchmarkReporter* default_display = benchmark::CreateDefaultDisplayReporter();
  Reporter display(run_options.console_output == ConsoleOutput::everything ? default_display : nullptr);
  display.on_start = [&] {
    started = true;
    add_to_context(describe_run(rows, arguments, run_options));
    add_to_context(describe_inputs(all_rows));
    if (!emulator().empty()) warn(fmt::format("this runs under {}, so its times say nothing of speed", emulator()));
  };
  display.on_finish = [&] {
    const Noise noise = runner.finish();
    add_to_context(noise.context());
    if (!noise.warning().empty()) warn(noise.warning());
  };
  display.on_run = [&](const Run& run) {
    summary.add(run);
    run_options.on_run(run);
  };
  const auto file_format = make_file_format(arguments.flag("benchmark_out_format"));
  Reporter file(file_format.get());
  file.on_progress = run_options.on_progress;

  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&display, &file, filter_to_run());
  if (matched == 0) return {kExitBadInput};  // Google Benchmark has said why
  if (!started) return {};                   // it only listed the rows

  const bool console = dynamic_cast<benchmark::ConsoleReporter*>(default_display) != nullptr;
  if (run_options.console_output == ConsoleOutput::summary ||
      (run_options.console_output == ConsoleOutput::everything && console && summary.has_several_columns())) {
    fmt::print("\n{}", summary.text());
  }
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
