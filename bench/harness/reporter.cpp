#include "bench/harness/reporter.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "support/system/self.h"

namespace ridge {
namespace {

constexpr const char* kOwnTimeCounter = "own_seconds";
constexpr const char* kOwnCpuCounter = "own_cpu_seconds";
constexpr const char* kRepetitionCounter = "own_repetition";

void replace_time(Run& run, const char* counter, double& accumulated) {
  const auto own = run.counters.extract(counter);
  if (!own) return;
  const double value = std::isfinite(own.mapped().value) ? own.mapped().value : 0;
  accumulated = value * (run.aggregate_unit == benchmark::kPercentage ? 1 : static_cast<double>(run.iterations));
}

// Prints the context as the console does, and nothing else.
class ContextWriter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetErrorStream(), context);
    return true;
  }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

}  // namespace

void set_own_counters(benchmark::State& state, const Measurement& measured, std::size_t repetition) {
  state.counters[kOwnTimeCounter] = measured.mean_seconds;
  state.counters[kOwnCpuCounter] = measured.cpu_seconds;
  state.counters[kRepetitionCounter] = static_cast<double>(repetition);
}

Run Reporter::corrected(const Run& given) const {
  ridge::Run run{given};
  replace_time(run, kOwnTimeCounter, run.real_accumulated_time);
  replace_time(run, kOwnCpuCounter, run.cpu_accumulated_time);
  const auto repetition = run.counters.extract(kRepetitionCounter);
  if (repetition && run.run_type == Run::RT_Iteration) {
    const auto index = static_cast<std::size_t>(repetition.mapped().value);
    run.latencies = standings_.named(run.run_name.function_name).repetitions.at(index).latencies;
  }
  if (!emulator().empty()) run.report_label.insert(0, run.report_label.empty() ? "emulated" : "emulated; ");
  // The coefficient of variation of a counter that is always zero is 0 / 0.
  std::erase_if(run.counters, [](const auto& counter) { return !std::isfinite(counter.second.value); });
  return run;
}

// Debian builds Google Benchmark with assertions, for which it warns that times may be affected. None of its code is
// inside Ridge's clocks.
void Reporter::write_context_as_text(benchmark::BenchmarkReporter& writer) {
  std::stringstream text;
  writer.SetOutputStream(&GetOutputStream());
  writer.SetErrorStream(&text);
  writer.ReportContext(context_.value());
  writer.SetErrorStream(&GetErrorStream());
  for (std::string line; std::getline(text, line);) {
    if (line.find("Library was built as DEBUG") == std::string::npos) GetErrorStream() << line << '\n';
  }
}

bool Reporter::ReportContext(const Context& context) {
  on_start();
  context_.emplace(context);
  if (on_progress) on_progress(json_report(context, {}));
  if (format_ == "console") write_context_as_text(*console_);
  return true;
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) on_run(runs_.emplace_back(corrected(run)));
  const std::span latest = std::span(runs_).last(runs.size());
  if (format_ == "console") console_->ReportRuns({latest.begin(), latest.end()});
  if (!on_progress) return;
  unreported_.insert(unreported_.end(), latest.begin(), latest.end());
  // The aggregates of a row come by themselves, straight after its repetitions.
  const bool more_follow = !runs.empty() && runs.back().run_type == Run::RT_Iteration &&
                           std::ranges::count_if(runs, [](const Run& run) { return error_of(run).empty(); }) > 1;
  if (!more_follow) on_progress(json_report(context_.value(), std::exchange(unreported_, {}), with_samples_));
}

void Reporter::Finalize() {
  on_finish();
  if (!context_) return;
  if (on_progress) on_progress(json_report(*context_, unreported_, with_samples_));
  if (format_ == "json") GetOutputStream() << json_report(*context_, runs_, with_samples_);
  if (format_ != "csv") return;
  ContextWriter writer;
  write_context_as_text(writer);
  if (!runs_.empty()) GetOutputStream() << csv_report(runs_);
}

}  // namespace ridge
