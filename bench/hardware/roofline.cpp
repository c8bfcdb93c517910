#include "bench/hardware/roofline.h"

#include <algorithm>

#include "bench/hardware/peaks.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

double seconds_to_read(const std::vector<Tier>& tiers, Index bytes) {
  double seconds = 0;
  for (const Tier& tier : tiers) {
    const Index held = tier.bytes > 0 ? std::min(bytes, tier.bytes) : bytes;
    seconds += 1e-9 * static_cast<double>(held) / tier.gbps;
    bytes -= held;
  }
  return seconds;
}

}  // namespace

Bound Roofline::bound(const Work& work, Index network_weight_bytes) const {
  const double share =
      static_cast<double>(work.weight_bytes) / static_cast<double>(std::max(network_weight_bytes, Index{1}));
  return {1e-9 * static_cast<double>(work.operations) / peak_gflops,
          seconds_to_read(tiers, work.tensor_bytes) + share * seconds_to_read(tiers, network_weight_bytes)};
}

void Roofline::raise_to(const Roofline& other) {
  peak_gflops = std::max(peak_gflops, other.peak_gflops);
  for (std::size_t i = 0; i < tiers.size(); ++i) tiers[i].gbps = std::max(tiers[i].gbps, other.tiers.at(i).gbps);
}

Roofline measure_roofline(Index cpus, Precision precision, Device* device) {
  if (device != nullptr && !device->info().is_cpu()) {
    return {device->measure_peak_gflops(), {{"memory", 0, device->measure_read_gbps()}}};
  }
  const Machine& host = machine();
  const Peaks measured = measure_peaks(cpus, precision);
  Roofline roofline{measured.peak_gflops};
  // A part of each is read, so that it surely stays there. L3 is shared with other cores, and other tenants.
  const auto add = [&](const char* name, Index bytes, Index parts) {
    if (bytes > 0) roofline.tiers.push_back({name, bytes, measure_read_gbps(cpus, bytes / parts)});
  };
  add("L1", host.l1_bytes * cpus, 2);
  add("L2", host.l2_bytes * cpus, 3);
  add("L3", host.l3_bytes, 8);
  roofline.tiers.push_back({"memory", 0, measured.memory_gbps});
  return roofline;
}

}  // namespace ridge
