#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/report_formats.h"
#include "bench/harness/standings.h"

namespace ridge {

// Carries a repetition's own times, and its place among the row's, through Google Benchmark to the Reporter.
void set_own_counters(benchmark::State& state, const Measurement& measured, std::size_t repetition);

// Corrects each run before it is written: a row's own times replace Google Benchmark's, times under an emulator are
// labelled, and values that strict JSON cannot hold are dropped. JSON and CSV are written at the end, so that the
// context can include the noise, and so that CSV does not take its columns from a first row that did not run.
class Reporter : public benchmark::BenchmarkReporter {
 public:
  // `format` is "json", "csv", "console", or empty to write nothing. Only the third uses `console`.
  Reporter(std::string format, const Standings& standings, bool with_samples, benchmark::BenchmarkReporter* console)
      : format_(std::move(format)), standings_(standings), with_samples_(with_samples), console_(console) {}

  std::function<void()> on_start = [] {};  // not called when rows are only listed
  std::function<void()> on_finish = [] {};
  std::function<void(const ridge::Run&)> on_run = [](const ridge::Run&) {};
  std::function<void(const std::string&)> on_progress;  // see RunOptions

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  ridge::Run corrected(const Run& given) const;
  void write_context_as_text(benchmark::BenchmarkReporter& writer);

  std::string format_;
  const Standings& standings_;
  bool with_samples_;
  benchmark::BenchmarkReporter* console_;
  std::optional<Context> context_;
  std::vector<ridge::Run> runs_;
  std::vector<ridge::Run> unreported_;  // not yet given to on_progress
};

}  // namespace ridge
