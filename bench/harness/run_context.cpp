#include "bench/harness/run_context.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "support/text.h"

namespace ridge {
namespace {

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

ContextEntries describe_inputs(const std::vector<Row>& all_rows) {
  std::map<std::string, std::string> entries;
  for (const Row& row : all_rows) {
    for (const auto& [key, digest] : row.fingerprints) {
      if (!entries.contains(key) && passes_filter(row)) entries[key] = digest();
    }
    entries.insert(row.context.begin(), row.context.end());
  }
  return {entries.begin(), entries.end()};
}

}  // namespace

void RunContext::add(const ContextEntries& entries) {
  for (const auto& [key, value] : entries) {
    if (keys_.insert(key).second) benchmark::AddCustomContext(key, printable(value));
  }
}

void RunContext::add_sweep(const std::vector<Row>& rows, const std::vector<Row>& all_rows) {
  ContextEntries context = describe_setup();
  context.emplace_back("ridge_report_version", std::to_string(kReportVersion));
  context.emplace_back("repetitions_in", "fresh processes");
  add_cpus(context, rows);
  add(context);
  add(describe_inputs(all_rows));
}

void RunContext::add_device_of(const Row& row) {
  if (!row.device || device_cpu_counts_.contains(row.cpus()) || !passes_filter(row)) return;
  device_cpu_counts_.insert(row.cpus());
  try {
    Device& device = row.device();
    ContextEntries context = describe_device(device.info());
    add_peaks(context, device.info().api + "_", row.cpus(), peaks(device));
    add(context);
  } catch (const std::runtime_error&) {
    // The row meets the same trouble, and reports it.
  }
}

}  // namespace ridge
