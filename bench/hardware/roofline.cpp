#include "bench/hardware/roofline.h"

#include <algorithm>

#include "bench/hardware/peaks.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

double seconds_to_read(const std::vector<MemoryLevel>& levels, Index bytes) {
  double seconds = 0;
  for (const MemoryLevel& level : levels) {
    const Index held = level.bytes > 0 ? std::min(bytes, level.bytes) : bytes;
    seconds += 1e-9 * static_cast<double>(held) / level.gbps;
    bytes -= held;
  }
  return seconds;
}

}  // namespace

RooflineBound Roofline::bound(const Work& work, Index network_weight_bytes,
                              const Transcendentals& transcendentals) const {
  double function_seconds = 0;
  for (const auto& [function, values] : transcendentals) {
    if (transcendental_rates.contains(function))
      function_seconds += static_cast<double>(values) / transcendental_rates.at(function);
  }
  const double share =
      static_cast<double>(work.weight_bytes) / static_cast<double>(std::max(network_weight_bytes, Index{1}));
  return {1e-9 * static_cast<double>(work.operations) / peak_gflops + function_seconds,
          seconds_to_read(levels, work.tensor_bytes) + share * seconds_to_read(levels, network_weight_bytes),
          function_seconds};
}

void Roofline::raise_to(const Roofline& other) {
  peak_gflops = std::max(peak_gflops, other.peak_gflops);
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i].gbps = std::max(levels[i].gbps, other.levels.at(i).gbps);
}

Roofline measure_roofline(Index cpus, Precision precision, Device* device) {
  if (device != nullptr && !device->info().is_cpu()) {
    return {device->measure_peak_gflops(), {{"memory", 0, device->measure_read_gbps()}}};
  }
  const Machine& host = machine();
  const Peaks measured = measure_peaks(cpus, precision);
  Roofline roofline{measured.peak_gflops};
  // Only a fraction of each cache is read, so that the data surely stays in it. L3 is shared with other cores and
  // tenants.
  const auto add = [&](const char* name, Index bytes, Index parts) {
    if (bytes > 0) roofline.levels.push_back({name, bytes, measure_read_gbps(cpus, bytes / parts)});
  };
  add("L1", host.l1_bytes * cpus, 2);
  add("L2", host.l2_bytes * cpus, 3);
  add("L3", host.l3_bytes, 8);
  roofline.levels.push_back({"memory", 0, measured.memory_gbps});
  return roofline;
}

}  // namespace ridge
