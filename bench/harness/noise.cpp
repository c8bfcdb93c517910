#include "bench/harness/noise.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "bench/hardware/heat.h"
#include "bench/hardware/peaks.h"
#include "support/numeric/statistics.h"
#include "support/system/cgroup.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr double kHarmlessLoad = 0.1;
constexpr double kHarmlessSteal = 0.02;
constexpr double kHarmlessDrift = 0.1;
constexpr double kLeastSeconds = 1;  // the system counts in ticks, which are too coarse for less

double used_seconds(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

void add_cpu_times(const std::vector<std::string_view>& fields, SystemCounts& counts) {
  enum Field { user = 1, nice, system, idle, waiting, interrupts, soft_interrupts, steal };
  const auto seconds = [&](Field field) {
    return parse_number<double>(fields.at(field)).value_or(0) / static_cast<double>(sysconf(_SC_CLK_TCK));
  };
  const double busy = seconds(user) + seconds(nice) + seconds(system) + seconds(interrupts) + seconds(soft_interrupts);
  counts.busy_seconds += busy;
  counts.stolen_seconds += seconds(steal);
  counts.total_seconds += busy + seconds(idle) + seconds(waiting) + seconds(steal);
}

}  // namespace

SystemCounts read_system_counts(const std::vector<int>& cpus, const Path& root) {
  SystemCounts counts{.own_seconds = used_seconds(RUSAGE_SELF) + used_seconds(RUSAGE_CHILDREN),
                      .quota_throttles = read_cpu_limit(root).throttled_periods};
  std::ifstream times(root / "proc/stat");
  for (std::string line; std::getline(times, line) && line.starts_with("cpu");) {
    const std::vector<std::string_view> fields = words(line);
    if (std::ranges::count(cpus, parse_number<int>(fields[0].substr(3)).value_or(-1)) > 0)
      add_cpu_times(fields, counts);
  }
  for (const int cpu : cpus) {
    const Path file = root / fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle/core_throttle_count", cpu);
    counts.thermal_throttles += parse_number<Index>(read_system_line(file)).value_or(0);
  }
  return counts;
}

Noise noise_between(const SystemCounts& start, const SystemCounts& end, const std::vector<double>& speeds,
                    const std::string& governor) {
  Noise noise{.quota_throttles = end.quota_throttles - start.quota_throttles,
              .thermal_throttles = end.thermal_throttles - start.thermal_throttles,
              .governor = governor};
  if (const double total = end.total_seconds - start.total_seconds; total >= kLeastSeconds) {
    noise.load = std::max(end.busy_seconds - start.busy_seconds - (end.own_seconds - start.own_seconds), 0.0) / total;
    noise.steal = (end.stolen_seconds - start.stolen_seconds) / total;
  }
  if (!speeds.empty()) noise.drift = 1 - quantile(speeds, 0.1) / quantile(speeds, 0.9);
  return noise;
}

std::string Noise::causes() const {
  std::vector<std::string> all;
  if (load > kHarmlessLoad) all.push_back(fmt::format("other processes took {:.0f}% of the CPUs", 100 * load));
  if (steal > kHarmlessSteal) all.push_back(fmt::format("the hypervisor stole {:.0f}% of the CPUs' time", 100 * steal));
  if (quota_throttles > 0) all.push_back(fmt::format("the CPU quota throttled this run {} times", quota_throttles));
  if (thermal_throttles > 0) all.push_back(fmt::format("heat throttled the CPUs {} times", thermal_throttles));
  if (lowest_clock_limit < first_clock_limit) {
    all.push_back(fmt::format("the system throttled a CPU to {:.0f}% of its clock", 100 * lowest_clock_limit));
  }
  if (governor != "none" && governor != "performance") {
    all.push_back(fmt::format("the governor '{}' scales the clock", governor));
  }
  if (drift > kHarmlessDrift) all.push_back(fmt::format("a core's speed drifted by {:.0f}%", 100 * drift));
  return fmt::format("{}", fmt::join(all, "; "));
}

std::string Noise::warning() const {
  return causes().empty() ? "" : "a noisy machine may have bent these times: " + causes();
}

ContextEntries Noise::context() const {
  const auto percent = [](double share) { return fmt::format("{:.1f}", 100 * share); };
  ContextEntries entries = {{"noise", causes().empty() ? "none" : causes()},
                            {"noise_load_percent", percent(load)},
                            {"noise_steal_percent", percent(steal)},
                            {"noise_throttles", std::to_string(quota_throttles + thermal_throttles)},
                            {"noise_drift_percent", percent(drift)}};
  if (first_celsius) entries.emplace_back("first_celsius", fmt::format("{:.1f}", *first_celsius));
  if (hottest_celsius) entries.emplace_back("hottest_celsius", fmt::format("{:.1f}", *hottest_celsius));
  if (lowest_clock_limit < 1) entries.emplace_back("lowest_clock_limit_percent", percent(lowest_clock_limit));
  return entries;
}

NoiseWatch::NoiseWatch()
    : start_(read_system_counts(machine().cpus)),
      first_celsius_(read_celsius()),
      clock_limits_{read_clock_limit(machine().cpus)} {}

void NoiseWatch::sample_speed() {
  hottest_celsius_ = std::max(hottest_celsius_, read_celsius());
  clock_limits_.push_back(read_clock_limit(machine().cpus));
  speeds_.push_back(sample_core_speed());
}

Noise NoiseWatch::finish() {
  sample_speed();
  Noise noise = noise_between(start_, read_system_counts(machine().cpus), speeds_, machine().governor);
  noise.first_celsius = first_celsius_;
  noise.hottest_celsius = std::max(first_celsius_, hottest_celsius_);
  noise.first_clock_limit = clock_limits_[0];
  noise.lowest_clock_limit = std::ranges::min(clock_limits_);
  return noise;
}

}  // namespace ridge
