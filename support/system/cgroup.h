#pragma once

#include <optional>

#include "support/io/files.h"

namespace ridge {

// What a container's CPU limit does to this process.
struct CpuLimit {
  std::optional<double> quota;  // in CPUs
  Index throttled_periods = 0;  // how often the quota has stopped it so far
};

// Reads this process's control groups, version 1 or 2, and their ancestors. `root` is for tests.
CpuLimit read_cpu_limit(const Path& root = "/");

}  // namespace ridge
