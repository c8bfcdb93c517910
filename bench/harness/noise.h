#pragma once

#include <string>
#include <vector>

#include <optional>
#include "bench/reports/context.h"
#include "support/io/files.h"

namespace ridge {

// What the system has counted so far, over the CPUs that this process may use.
struct SystemCounts {
  double total_seconds = 0;  // of CPU time, idle time too
  double busy_seconds = 0;
  double stolen_seconds = 0;  // by a hypervisor
  double own_seconds = 0;     // of this process and the children that have ended
  Index quota_throttles = 0;
  Index thermal_throttles = 0;
};

// `root` is for tests.
SystemCounts read_system_counts(const std::vector<int>& cpus, const Path& root = "/");

// What disturbed a measurement. Shares are of all the CPUs' time.
struct Noise {
  double load = 0;  // other processes
  double steal = 0;
  Index quota_throttles = 0;
  Index thermal_throttles = 0;
  double drift = 0;  // how far the slow readings of a core's speed fell below the fast ones
  std::string governor;
  std::optional<double> first_celsius;
  std::optional<double> hottest_celsius;
  double first_clock_limit = 1;  // see heat.h
  double lowest_clock_limit = 1;

  // The disturbances that are large enough to distort a result, as a list and as a warning. Both are empty on a quiet
  // machine.
  std::string causes() const;
  std::string warning() const;
  // For a report's context.
  ContextEntries context() const;
};

Noise noise_between(const SystemCounts& start, const SystemCounts& end, const std::vector<double>& speeds,
                    const std::string& governor);

// Watches the machine from its construction on.
class NoiseWatch {
 public:
  NoiseWatch();

  // Reads a core's speed and the heat, which takes a few milliseconds. Call it when nothing else of the measurement
  // runs.
  void sample_speed();
  std::optional<double> first_celsius() const { return first_celsius_; }
  // The workers must have ended, or they count as others' load.
  Noise finish();

 private:
  SystemCounts start_;
  std::vector<double> speeds_;
  std::optional<double> first_celsius_;
  std::optional<double> hottest_celsius_;
  std::vector<double> clock_limits_;
};

}  // namespace ridge
