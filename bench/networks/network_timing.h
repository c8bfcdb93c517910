#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bench/networks/instance.h"

namespace ridge {

// The measurements of all the instances together.
struct Timings {
  std::vector<double> latencies;  // in order; with --rate, each counts from its scheduled start
  double span_seconds = 0;        // the time over which they were done, for throughput
  double cpu_seconds = 0;
  Index peak_resident_bytes = 0;
};

// Times `runs` on each instance under the job's conditions, or as many as their duration allows. `evict` empties the
// caches for a cold run.
Timings time_instances(std::span<const Instance> instances, const NetworkJob& job, Index runs,
                       const std::function<void()>& evict);

}  // namespace ridge
