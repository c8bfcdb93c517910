#pragma once

#include <vector>

#include "kernels/runtime/device.h"
#include "kernels/types/layout.h"

namespace ridge {

struct Peaks {
  double peak_gflops;
  double memory_gbps;  // reading
};

// Where this variable is "off", the next two measure nothing and give NaN. A program then starts a second sooner.
inline constexpr const char* kPeaksVariable = "RIDGE_CEILINGS";

// Measured on the best `cpus` CPUs, one thread each, when first asked for. int8 has a peak of its own.
Peaks peaks(Index cpus, Precision precision = Precision::f32);

// Measured on the compute units that the device has in use, when first asked for.
const Peaks& peaks(Device& device);

// These measure the best `cpus` CPUs afresh.
Peaks measure_peaks(Index cpus, Precision precision);
double measure_read_gbps(Index cpus, Index bytes);
double measure_cache_gbps(Index cpus);                // the last level
double sample_peak(Index cpus, Precision precision);  // in a few milliseconds
// How fast the best core reads L1, as quickly. Unlike the peak, that falls as far as real code when its sibling is
// busy.
double sample_core_speed();

// Pushes everything out of the caches of these CPUs, and of the level that they share.
void evict_caches(const std::vector<int>& cpus);

}  // namespace ridge
