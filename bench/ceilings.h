#pragma once

#include "support/tensor.h"

namespace ridge {

struct Ceilings {
  double peak_gflops;
  double memory_gbps;  // reading
};

// Measured on the best `cpus` CPUs, one thread each, when first asked for.
const Ceilings& ceilings(Index cpus);

// The read bandwidth from the last-level cache, likewise.
double measure_cache_gbps(Index cpus);

}  // namespace ridge
