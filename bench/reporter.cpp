#include "bench/reporter.h"

#include <cmath>

#include "bench/harness.h"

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

Run mended(Run run) {
  replace_time(run, kOwnTimeCounter, run.real_accumulated_time);
  replace_time(run, kOwnCpuCounter, run.cpu_accumulated_time);
  // The coefficient of variation of a counter that is always zero is 0 / 0.
  std::erase_if(run.counters, [](const auto& counter) { return !std::isfinite(counter.second.value); });
  return run;
}

}  // namespace

bool Reporter::ReportContext(const Context& context) {
  on_start();
  context_.emplace(context);
  if (writes_as_it_goes()) flush();
  return true;
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) on_run(pending_.emplace_back(mended(run)));
  if (writes_as_it_goes()) flush();
}

void Reporter::Finalize() {
  on_finish();
  flush();
  if (format_ != nullptr) format_->Finalize();
}

bool Reporter::writes_as_it_goes() const { return dynamic_cast<benchmark::ConsoleReporter*>(format_) != nullptr; }

void Reporter::flush() {
  if (format_ == nullptr) return;
  if (context_) {
    format_->SetOutputStream(&GetOutputStream());
    format_->SetErrorStream(&GetErrorStream());
    format_->ReportContext(*context_);
    context_.reset();
  }
  if (!pending_.empty()) format_->ReportRuns(pending_);
  pending_.clear();
}

std::unique_ptr<benchmark::BenchmarkReporter> make_file_format(const std::string& name) {
  if (name == "console") return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
  if (name == "csv") return std::make_unique<benchmark::CSVReporter>();
  return std::make_unique<benchmark::JSONReporter>();
}

}  // namespace ridge
