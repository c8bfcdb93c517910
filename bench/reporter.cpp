#include "bench/reporter.h"

#include <cmath>

#include "bench/harness.h"

// Google Benchmark deprecates its CSV reporter, but still offers it to users.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace ridge {
namespace {

Run mended(Run run) {
  if (const auto cpu = run.counters.extract(kWorkerCpuCounter)) {
    const bool ratio = run.aggregate_unit == benchmark::kPercentage;
    const double value = std::isfinite(cpu.mapped().value) ? cpu.mapped().value : 0;
    run.cpu_accumulated_time = value * (ratio ? 1 : static_cast<double>(run.iterations));
  }
  // The coefficient of variation of a counter that is always zero is 0 / 0.
  std::erase_if(run.counters, [](const auto& counter) { return !std::isfinite(counter.second.value); });
  // Rates are already worked out, and "gflops=90/s" would mislead.
  for (auto& [name, counter] : run.counters) counter.flags = benchmark::Counter::kDefaults;
  return run;
}

}  // namespace

bool Reporter::ReportContext(const Context& context) {
  on_start();
  if (format_ == nullptr) return true;
  format_->SetOutputStream(&GetOutputStream());
  format_->SetErrorStream(&GetErrorStream());
  return format_->ReportContext(context);
}

void Reporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) on_run(pending_.emplace_back(mended(run)));
  // CSV takes its columns from the first runs that it sees, and a row that did not run has none.
  if (dynamic_cast<benchmark::CSVReporter*>(format_) == nullptr) flush();
}

void Reporter::Finalize() {
  flush();
  if (format_ != nullptr) format_->Finalize();
}

void Reporter::flush() {
  if (format_ != nullptr && !pending_.empty()) format_->ReportRuns(pending_);
  pending_.clear();
}

std::unique_ptr<benchmark::BenchmarkReporter> make_file_format(const std::string& name) {
  if (name == "console") return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
  if (name == "csv") return std::make_unique<benchmark::CSVReporter>();
  return std::make_unique<benchmark::JSONReporter>();
}

}  // namespace ridge
