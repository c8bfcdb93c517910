#include "bench/ceilings.h"

#include <future>
#include <map>

#include "kernels/simd/ceilings.h"
#include "support/console.h"
#include "support/error.h"
#include "support/machine.h"

namespace ridge {
namespace {

// On a thread of its own, which leaves the caller's affinity alone.
template <class Measure>
auto on_best_cpus(Index cpus, const Measure& measure) {
  show_progress(fmt::format("measuring the ceilings of {} CPU{}", cpus, cpus == 1 ? "" : "s"));
  const auto pinned = [&] {
    pin_to_cpus(machine().best_cpus(cpus));
    return measure(Threads(cpus));
  };
  const auto result = std::async(std::launch::async, pinned).get();
  clear_progress();
  return result;
}

}  // namespace

const Ceilings& ceilings(Index cpus) {
  static std::map<Index, Ceilings> measured;
  if (!measured.contains(cpus)) {
    measured[cpus] = on_best_cpus(cpus, [](const Threads& threads) {
      return Ceilings{simd::measure_peak_gflops(threads),
                      simd::measure_read_gbps(threads, 4 * machine().cache_flush_bytes())};
    });
  }
  return measured[cpus];
}

double measure_cache_gbps(Index cpus) {
  const Index last_level = std::max({machine().l3_bytes, machine().l2_bytes, Index{1} << 20});
  return on_best_cpus(cpus, [&](const Threads& threads) { return simd::measure_read_gbps(threads, last_level / 4); });
}

}  // namespace ridge
