#include "bench/harness/reporter.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "bench/harness/harness.h"
#include "support/io/spreadsheet.h"
#include "support/system/self.h"

// Google Benchmark deprecates its CSV reporter, but still offers it to users.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace ridge {
namespace {

void replace_time(Run& run, const char* counter, double& accumulated) {
  const auto own = run.counters.extract(counter);
  if (!own) return;
  const double value = std::isfinite(own.mapped().value) ? own.mapped().value : 0;
  accumulated = value * (run.aggregate_unit == benchmark::kPercentage ? 1 : static_cast<double>(run.iterations));
}

// Google Benchmark quotes its cells, which does not keep a spreadsheet from running one that starts like a formula.
void keep_as_text(Run& run) {
  for (std::string* cell : {&run.run_name.function_name, &run.report_label, &error_of(run)}) {
    if (is_formula(*cell)) cell->insert(cell->begin(), '\'');
  }
}

Run corrected(Run run) {
  replace_time(run, kOwnTimeCounter, run.real_accumulated_time);
  replace_time(run, kOwnCpuCounter, run.cpu_accumulated_time);
  if (!emulator().empty()) run.report_label.insert(0, run.report_label.empty() ? "emulated" : "emulated; ");
  // The coefficient of variation of a counter that is always zero is 0 / 0.
  std::erase_if(run.counters, [](const auto& counter) { return !std::isfinite(counter.second.value); });
  return run;
}

}  // namespace

bool Reporter::ReportContext(const Context& context) {
  on_start();
  context_.emplace(context);
  if (on_progress) on_progress(json_report(context, {}));
  if (writes_as_it_goes()) flush();
  return true;
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) on_run(pending_.emplace_back(corrected(run)));
  if (on_progress) unreported_.insert(unreported_.end(), pending_.end() - std::ssize(runs), pending_.end());
  // The aggregates of a row come by themselves, straight after its repetitions.
  const bool more_follow = !runs.empty() && runs.back().run_type == Run::RT_Iteration &&
                           std::ranges::count_if(runs, [](const Run& run) { return error_of(run).empty(); }) > 1;
  if (on_progress && !more_follow) on_progress(json_report(*context_, std::exchange(unreported_, {})));
  if (writes_as_it_goes()) flush();
}

void Reporter::Finalize() {
  on_finish();
  if (on_progress && context_) on_progress(json_report(*context_, unreported_));
  flush();
  if (format_ != nullptr) format_->Finalize();
}

bool Reporter::writes_as_it_goes() const { return dynamic_cast<benchmark::ConsoleReporter*>(format_) != nullptr; }

void Reporter::flush() {
  if (format_ == nullptr) return;
  if (context_ && !std::exchange(context_written_, true)) {
    format_->SetOutputStream(&GetOutputStream());
    format_->SetErrorStream(&GetErrorStream());
    format_->ReportContext(*context_);
  }
  if (dynamic_cast<benchmark::CSVReporter*>(format_) != nullptr) std::ranges::for_each(pending_, keep_as_text);
  if (!pending_.empty()) format_->ReportRuns(pending_);
  pending_.clear();
}

std::string json_report(const Reporter::Context& context, const std::vector<Run>& runs) {
  std::ostringstream text;
  benchmark::JSONReporter json;
  json.SetOutputStream(&text);
  json.ReportContext(context);
  if (!runs.empty()) json.ReportRuns(runs);
  json.Finalize();
  return text.str();
}

std::unique_ptr<benchmark::BenchmarkReporter> make_file_format(const std::string& name) {
  if (name == "console") return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
  if (name == "csv") return std::make_unique<benchmark::CSVReporter>();
  return std::make_unique<benchmark::JSONReporter>();
}

}  // namespace ridge
