#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "bench/hardware/peaks.h"
#include "bench/harness/arguments.h"
#include "bench/harness/reporter.h"
#include "bench/reports/fingerprint.h"
#include "kernels/runtime/device.h"
#include "support/cli/command.h"
#include "support/io/files.h"

namespace ridge {

// A row that is ready to be timed: prepared, checked and warm.
class PreparedRow {
 public:
  virtual ~PreparedRow() = default;
  // Runs the state's loop, and sets its counters and label.
  virtual void measure(benchmark::State& state) = 0;
};

// One registered benchmark, which is one line of the report.
struct Row {
  // The name is FAMILY/PROVIDER/SETTINGS, where a network's family is its model.
  std::string family;
  std::string provider;
  std::string settings;
  Precision precision;
  Index threads;
  Index cores;
  bool timed_by_worker;
  // Called only if the row runs. Throwing Unsupported skips the row with a reason; any other exception fails it.
  // `again` is true for each further repetition, which must run in a process that has measured nothing yet.
  std::function<std::unique_ptr<PreparedRow>(bool again)> prepare;
  std::string choices;  // the part of `settings` that only some providers have, such as a device
  // For a row that runs on a device: opens it in this process, limited to the row's CPUs.
  std::function<Device&()> device;
  Index iterations = 0;  // 0 leaves them to Google Benchmark
  std::vector<Fingerprint> fingerprints;
  // For a sweep in which Ridge has read no model: throws InputError if the engines cannot run this row's either. The
  // sweep is bad input if every such row that passes the filter does.
  std::function<void()> require_runnable;

  std::string name() const { return family + "/" + provider + "/" + settings; }
  // The name with the suffixes that Google Benchmark adds.
  std::string full_name() const;
  // The name without the provider and its choices. Rows that share it do the same work, and can be compared.
  std::string work() const;
  // How many CPUs it can keep busy, and so which peaks apply.
  Index cpus() const { return std::min(threads, cores); }
  Peaks peaks() const { return device ? ridge::peaks(device()) : ridge::peaks(cpus(), precision); }
};

inline bool has_own_peak(Precision precision) { return precision == Precision::int8 || precision == Precision::bf16; }

inline constexpr std::size_t kMaxRows = 100'000;

// Throws InputError if lists of these lengths multiply to more than kMaxRows. Call it before making the rows.
void check_row_count(std::initializer_list<std::size_t> lengths);

// Counters for the wall time and the CPU time of one iteration, as the row measured them itself. In reports they
// replace Google Benchmark's own times.
inline constexpr const char* kOwnTimeCounter = "own_seconds";
inline constexpr const char* kOwnCpuCounter = "own_cpu_seconds";

enum class ConsoleOutput { everything, summary, nothing };

struct RunOptions {
  ConsoleOutput console_output = ConsoleOutput::everything;
  std::set<std::string> excluded_rows;  // by full name
  std::string shard;                    // for the context
  std::function<void(const Run&)> on_run = [](const Run&) {};
  // Is given a JSON report of each row as it ends, and one of no rows at the start and at the end.
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

struct RunResult {
  int status = 0;
  std::optional<std::string> report;  // in the format of --benchmark_out_format; empty if rows were only listed
};

// Hands the rows and the --benchmark_* flags to Google Benchmark.
RunResult run_rows(const std::vector<Row>& rows, Arguments arguments, const RunOptions& run_options);

// For a program with a command line and a display of its own: runs every row, gives each result to `on_run`, and writes
// the JSON report. Returns the exit status.
int run_rows_silently(const std::vector<Row>& rows, const std::vector<std::string>& command_line, const Path& report,
                      const std::function<void(const Run&)>& on_run);

}  // namespace ridge
