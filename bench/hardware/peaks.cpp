#include "bench/hardware/peaks.h"

#include <cmath>
#include <cstdlib>
#include <future>
#include <latch>
#include <map>
#include <utility>

#include "kernels/providers/simd/peaks.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/system/memory.h"
#include "support/text.h"

namespace ridge {
namespace {

// On a thread of its own, which leaves the caller's affinity alone.
template <class Work>
auto on_cpus(const std::vector<int>& cpus, const Work& work) {
  const auto pinned = [&] {
    pin_to_cpus(cpus);
    const Threads threads(std::ssize(cpus));
    // Left to itself, the scheduler can keep two new threads on one CPU for longer than the measurement takes.
    std::latch one_each(threads.count());
    threads.for_each(threads.count(), [&](Index i) {
      pin_to_cpus(std::span(cpus).subspan(i, 1));
      one_each.arrive_and_wait();
    });
    return work(threads);
  };
  return std::async(std::launch::async, pinned).get();
}

double measure_peak(Index cpus, Precision precision, double seconds) {
  return on_cpus(machine().best_cpus(cpus),
                 [&](const Threads& threads) { return simd::measure_peak_gflops(threads, precision, seconds); });
}

constexpr Peaks kUnmeasured = {NAN, NAN};

bool is_switched_off() {
  const char* setting = std::getenv(kPeaksVariable);
  return setting != nullptr && std::string_view(setting) == "off";
}

}  // namespace

Peaks peaks(Index cpus, Precision precision) {
  static std::map<Index, Peaks> measured;
  static std::map<std::pair<Index, Precision>, double> own_peaks;
  if (is_switched_off()) return kUnmeasured;
  if (!measured.contains(cpus)) measured[cpus] = measure_peaks(cpus, Precision::f32);
  if (precision == Precision::f32 || precision == Precision::f16) return measured[cpus];
  const std::pair key(cpus, precision);
  if (!own_peaks.contains(key)) own_peaks[key] = measure_peak(cpus, precision, simd::kPeakSeconds);
  return {own_peaks[key], measured[cpus].memory_gbps};
}

const Peaks& peaks(Device& device) {
  static std::map<const Device*, Peaks> measured;
  if (is_switched_off()) return kUnmeasured;
  if (!measured.contains(&device)) {
    const Subtask measuring("measuring the peaks of " + device.info().name);
    measured[&device] = {device.measure_peak_gflops(), device.measure_read_gbps()};
  }
  return measured[&device];
}

Peaks measure_peaks(Index cpus, Precision precision) {
  const Subtask measuring(fmt::format("measuring the peaks of {}", counted(cpus, "CPU")));
  return on_cpus(machine().best_cpus(cpus), [&](const Threads& threads) {
    return Peaks{simd::measure_peak_gflops(threads, precision),
                 simd::measure_read_gbps(threads, 4 * machine().cache_flush_bytes())};
  });
}

double measure_read_gbps(Index cpus, Index bytes) {
  constexpr double kSeconds = 0.1;
  return on_cpus(machine().best_cpus(cpus),
                 [&](const Threads& threads) { return simd::measure_read_gbps(threads, bytes, kSeconds); });
}

double measure_cache_gbps(Index cpus) {
  return measure_read_gbps(cpus, std::max({machine().l3_bytes, machine().l2_bytes, Index{1} << 20}) / 4);
}

double sample_peak(Index cpus, Precision precision) { return measure_peak(cpus, precision, 0); }

double sample_core_speed() {
  constexpr Index kWithinL1 = 8 << 10;
  return on_cpus(machine().best_cpus(1),
                 [](const Threads& threads) { return simd::measure_read_gbps(threads, kWithinL1, 0.002); });
}

void evict_caches(const std::vector<int>& cpus) {
  static const AlignedMemory eviction_buffer(machine().cache_flush_bytes());
  on_cpus(cpus, [](const Threads& threads) {
    simd::evict_by_reading(threads, eviction_buffer.floats(), machine().cache_flush_bytes());
  });
}

}  // namespace ridge
