#pragma once

#include <benchmark/benchmark.h>

#include <span>
#include <string>
#include <vector>

// Google Benchmark's JSON and CSV, with what it has no place for: each row's axes, and how its runs were distributed.
namespace ridge {

struct Run : benchmark::BenchmarkReporter::Run {
  std::span<const double> latencies;  // of a network's repetition
};

// With `with_samples`, a row has the time of every run beside their histogram.
std::string json_report(const benchmark::BenchmarkReporter::Context& context, const std::vector<Run>& runs,
                        bool with_samples = false);

std::string csv_report(const std::vector<Run>& runs);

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
