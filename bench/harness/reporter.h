#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ridge {

using Run = benchmark::BenchmarkReporter::Run;

// Wraps one of Google Benchmark's reporters, and corrects each run before passing it on: a row's own times replace
// Google Benchmark's, times under an emulator are labelled, and values that strict JSON cannot hold are dropped.
// Every format but the console's is written at the end, so that the context can include the noise, and so that CSV does
// not take its columns from a first row that did not run.
class Reporter : public benchmark::BenchmarkReporter {
 public:
  // With a null `format` nothing is printed.
  explicit Reporter(benchmark::BenchmarkReporter* format) : format_(format) {}

  std::function<void()> on_start = [] {};  // not called when rows are only listed
  std::function<void()> on_finish = [] {};
  std::function<void(const Run&)> on_run = [](const Run&) {};
  std::function<void(const std::string&)> on_progress;  // see RunOptions

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  bool writes_as_it_goes() const;
  void flush();

  benchmark::BenchmarkReporter* format_;
  std::optional<Context> context_;
  bool context_written_ = false;
  std::vector<Run> pending_;     // not yet written
  std::vector<Run> unreported_;  // not yet given to on_progress
};

std::string json_report(const Reporter::Context& context, const std::vector<Run>& runs);

// The reporter for a value of --benchmark_out_format; JSON by default.
std::unique_ptr<benchmark::BenchmarkReporter> make_file_format(const std::string& name);

// Why a run gave no time; empty if it did. Google Benchmark changed this between 1.7 and 1.8.
template <class AnyRun>
auto& error_of(AnyRun& run) {
  if constexpr (requires { run.error_message; }) {
    return run.error_message;
  } else {
    return run.skip_message;
  }
}

}  // namespace ridge
