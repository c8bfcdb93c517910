#include "bench/harness/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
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

// For the filter ".", which is also its default, Google Benchmark copies its list of rows again for each row.
std::string filter_to_run() {
  const std::string filter = benchmark::GetBenchmarkFilter();
  return filter.empty() || filter == "all" || filter == "." ? ".+" : filter;
}

void add_peaks(Facts& facts, std::string_view prefix, Index cpus, const Peaks& measured) {
  if (std::isnan(measured.peak_gflops)) return;
  facts.emplace_back(fmt::format("{}peak_gflops_{}", prefix, cpus), fmt::format("{:.1f}", measured.peak_gflops));
  facts.emplace_back(fmt::format("{}memory_gbps_{}", prefix, cpus), fmt::format("{:.1f}", measured.memory_gbps));
}

void add_cpus(Facts& facts, const std::vector<Row>& rows) {
  std::map<Index, bool> has_integers;  // by the number of CPUs
  for (const Row& row : rows) has_integers[row.cpus()] |= row.precision == Precision::int8;
  for (const auto& [cpus, integers] : has_integers) {
    add_peaks(facts, "", cpus, peaks(cpus));
    if (integers) add_peaks(facts, "int8_", cpus, peaks(cpus, Precision::int8));
  }
}

// A driver is started only for rows that will run.
void add_device(Facts& facts, const std::vector<Row>& rows) {
  std::set<Index> cpu_counts;
  bool described = false;
  for (const Row& row : rows) {
    if (!row.device || cpu_counts.contains(row.cpus()) || !passes_filter(row)) continue;
    cpu_counts.insert(row.cpus());
    try {
      Device& device = row.device();
      if (!std::exchange(described, true)) std::ranges::copy(describe_device(device.info()), std::back_inserter(facts));
      add_peaks(facts, "opencl_", row.cpus(), peaks(device));
    } catch (const std::runtime_error&) {
      // The row meets the same trouble, and reports it.
    }
  }
}

// Those of the rows that are left out too, since a resumed report keeps them.
Facts describe_inputs(const std::vector<Row>& all_rows) {
  std::map<std::string, std::string> digests;
  for (const Row& row : all_rows) {
    for (const auto& [key, digest] : row.fingerprints) {
      if (!digests.contains(key) && passes_filter(row)) digests[key] = digest();
    }
  }
  return {digests.begin(), digests.end()};
}

void add_to_context(const Facts& facts) {
  for (const auto& [key, value] : facts) benchmark::AddCustomContext(key, printable(value));
}

Facts describe_run(const std::vector<Row>& rows, const Arguments& arguments, const Running& running) {
  Facts facts = describe_setup();
  facts.emplace_back("ridge_report_version", std::to_string(kReportVersion));
  facts.emplace_back("repetitions_in", "fresh processes");
  facts.emplace_back("command_line", arguments.text());
  if (!running.shard.empty()) facts.emplace_back("shard", running.shard);
  add_cpus(facts, rows);
  add_device(facts, rows);
  return facts;
}

// Google Benchmark calls a row with ever more iterations until it has enough, and then with as many for each further
// repetition. Each repetition has a subject of its own. Only one is alive at a time, so no row has another's threads or
// memory beside it.
class Runner {
 public:
  bool any_failed() const { return any_failed_; }

  Noise finish() {
    subject_.reset();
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
        subject_.reset();
        noise_.sample_speed();
        current_ = &row;
        warn_if_crowded(row);
        show_progress("checking " + row.name());
        subject_ = row.prepare(before > 0);
      }
      show_progress("timing " + row.name());
      subject_->measure(state);
    } catch (const Unsupported& reason) {
      reasons_[&row] = fmt::format("skipped: {}", reason.what());
    } catch (const std::exception& error) {
      reasons_[&row] = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
      any_failed_ = true;
      subject_.reset();
    }
  }

  void warn_if_crowded(const Row& row) {
    const Index cpus = std::min(row.cores, machine().usable_cpus());
    if (row.threads <= cpus || !crowded_.emplace(row.threads, cpus).second) return;
    warn(fmt::format("{} threads share {} CPU{}, so their times include waiting for one", row.threads, cpus,
                     cpus == 1 ? "" : "s"));
  }

  const Row* current_ = nullptr;
  std::unique_ptr<Subject> subject_;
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

RunResult run_rows(const std::vector<Row>& all_rows, Arguments arguments, const Running& running) {
  // The report is drafted in memory, so that an interrupted run leaves the file as it was.
  const MemoryFile draft;
  arguments.flags.push_back("--benchmark_out=" + draft.path().string());
  // Networks read best in milliseconds and kernels in microseconds; a flag of the user's comes later and wins.
  arguments.flags.insert(arguments.flags.begin() + 1,
                         all_rows.at(0).timed_by_worker ? "--benchmark_time_unit=ms" : "--benchmark_time_unit=us");
  initialize_google_benchmark(arguments.flags);

  std::vector<Row> rows;
  std::ranges::copy_if(all_rows, std::back_inserter(rows),
                       [&](const Row& row) { return !running.left_out.contains(row.full_name()); });
  if (std::ranges::none_of(rows, passes_filter) && std::ranges::any_of(all_rows, passes_filter)) {
    if (arguments.only_lists()) return {};
    note("there is no row left to run");
    add_to_context(describe_run({}, arguments, running));
    add_to_context(describe_inputs(all_rows));
    const std::string report = json_report(Reporter::Context(), {});
    running.on_progress(report);
    return {.report = report};
  }

  Runner runner;
  for (const Row& row : rows) register_row(row, runner);

  Summary summary(rows);
  bool started = false;
  benchmark::BenchmarkReporter* usual_display = benchmark::CreateDefaultDisplayReporter();
  Reporter display(running.showing == Showing::everything ? usual_display : nullptr);
  display.on_start = [&] {
    started = true;
    add_to_context(describe_run(rows, arguments, running));
    add_to_context(describe_inputs(all_rows));
    if (!emulator().empty()) warn(fmt::format("this runs under {}, so its times say nothing of speed", emulator()));
  };
  display.on_finish = [&] {
    const Noise noise = runner.finish();
    add_to_context(noise.facts());
    if (!noise.complaint().empty()) warn(noise.complaint());
  };
  display.on_run = [&](const Run& run) {
    summary.add(run);
    running.on_run(run);
  };
  const auto file_format = make_file_format(arguments.flag("benchmark_out_format"));
  Reporter file(file_format.get());
  file.on_progress = running.on_progress;

  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&display, &file, filter_to_run());
  if (matched == 0) return {kExitBadInput};  // Google Benchmark has said why
  if (!started) return {};                   // it only listed the rows

  const bool console = dynamic_cast<benchmark::ConsoleReporter*>(usual_display) != nullptr;
  if (running.showing == Showing::summary ||
      (running.showing == Showing::everything && console && summary.has_rivals())) {
    fmt::print("\n{}", summary.text());
  }
  return {runner.any_failed() ? kExitFinding : kExitFine, read_file(draft.path())};
}

int run_rows_unseen(const std::vector<Row>& rows, const std::vector<std::string>& command_line, const Path& report,
                    const std::function<void(const Run&)>& on_run) {
  Arguments arguments;
  arguments.whole = command_line;
  arguments.flags = {command_line.at(0), "--benchmark_out_format=json"};
  check_writable(report);
  const RunResult result = run_rows(rows, arguments, {.showing = Showing::nothing, .on_run = on_run});
  if (result.report) write_file(report, *result.report);
  return result.status;
}

}  // namespace ridge
