#pragma once

#include <vector>

#include "kernels/runtime/device.h"
#include "kernels/types/precision.h"

namespace ridge {

// The measured limits of a machine: arithmetic throughput and memory bandwidth.
struct Peaks {
  double peak_gflops;
  double memory_gbps;  // read bandwidth
};

// Where this variable is "off", peaks() measures nothing and gives NaN. A program then starts a second sooner.
inline constexpr const char* kPeaksVariable = "RIDGE_CEILINGS";

// Measured on the best `cpus` CPUs, one thread each, when first asked for. int8 and bf16 have peaks of their own.
Peaks peaks(Index cpus, Precision precision = Precision::f32);

// Measured on the compute units that the device has in use, when first asked for.
const Peaks& peaks(Device& device);

// These measure the best `cpus` CPUs on every call.
Peaks measure_peaks(Index cpus, Precision precision);
double measure_read_gbps(Index cpus, Index bytes);
double measure_cache_gbps(Index cpus);                // of the last-level cache
double sample_peak(Index cpus, Precision precision);  // a quick reading, which takes a few milliseconds
// A quick reading of the best core's L1 bandwidth. Unlike the peak, that drops as much as real code does when the
// core's SMT sibling is busy.
double sample_core_speed();

// Pushes everything out of the caches of these CPUs, and of the level that they share.
void evict_caches(const std::vector<int>& cpus);

}  // namespace ridge
