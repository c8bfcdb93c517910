#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench/hardware/peaks.h"
#include "bench/reports/context.h"
#include "bench/reports/fingerprint.h"
#include "kernels/runtime/device.h"

namespace ridge {

// The start of the error of a row that is left out on purpose.
inline constexpr std::string_view kSkipped = "skipped: ";

using Counters = std::map<std::string, double>;

// One repetition of a row.
struct Measurement {
  Counters counters;
  std::string label;
  double mean_seconds;  // these two are of one iteration, and replace Google Benchmark's own times in reports
  double cpu_seconds;
  std::vector<double> latencies;  // of each run of a network, in order
  ContextEntries context;         // for the report, of what only the row's worker knows
};

// A row that is ready to be timed: prepared, checked and warm.
class PreparedRow {
 public:
  virtual ~PreparedRow() = default;
  // Runs the state's loop.
  virtual Measurement measure(benchmark::State& state) = 0;
};

// One registered benchmark, which is one line of the report.
struct Row {
  // The name is FAMILY/PROVIDER/SETTINGS, where a network's family is its model.
  std::string family;
  std::string provider;
  std::string settings;
  Precision precision;  // of its arithmetic
  Index threads;
  Index cores;
  bool timed_by_worker;
  // Called only if the row runs. Throwing Unsupported skips the row with a reason; any other exception fails it.
  // `again` is true for each further repetition, which must run in a process that has measured nothing yet.
  std::function<std::unique_ptr<PreparedRow>(bool again)> prepare;
  std::string choices;  // the part of `settings` that only some providers have, such as a device
  // For a row that runs on a device: opens it in this process, limited to the row's CPUs.
  std::function<Device&()> device;
  bool has_peaks = true;  // false on a framework's device, which Ridge cannot open to measure them
  Index iterations = 0;   // 0 leaves them to Google Benchmark
  std::vector<Fingerprint> fingerprints;
  ContextEntries context;  // what the report must say if this row runs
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

// Whether --benchmark_filter lets a row run. Google Benchmark keeps its matches to itself.
bool passes_filter(const Row& row);

}  // namespace ridge
