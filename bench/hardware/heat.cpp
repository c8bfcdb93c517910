#include "bench/hardware/heat.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "support/clock.h"
#include "support/io/files.h"
#include "support/text.h"

namespace ridge {

std::optional<double> read_celsius(const Path& root) {
  constexpr double kHottestSensible = 130;  // some zones hold a voltage or a threshold
  std::optional<double> of_cpus;
  std::optional<double> of_all;
  std::error_code no_zones;
  for (const Path& zone : std::filesystem::directory_iterator(root / "sys/class/thermal", no_zones)) {
    const double celsius = parse_number<double>(read_system_line(zone / "temp")).value_or(0) / 1000;
    if (celsius < 1 || celsius > kHottestSensible) continue;
    const std::string kind = lower_case(read_system_line(zone / "type"));
    if (kind.find("cpu") != std::string::npos || kind.find("pkg") != std::string::npos) {
      of_cpus = std::max(of_cpus.value_or(0), celsius);
    }
    of_all = std::max(of_all.value_or(0), celsius);
  }
  return of_cpus ? of_cpus : of_all;
}

double read_clock_limit(const std::vector<int>& cpus, const Path& root) {
  double lowest = 1;
  for (const int cpu : cpus) {
    const Path folder = root / fmt::format("sys/devices/system/cpu/cpu{}/cpufreq", cpu);
    const double allowed = parse_number<double>(read_system_line(folder / "scaling_max_freq")).value_or(0);
    const double top = parse_number<double>(read_system_line(folder / "cpuinfo_max_freq")).value_or(0);
    if (allowed > 0 && top > 0) lowest = std::min(lowest, allowed / top);
  }
  return lowest;
}

void cool_down(std::optional<double> celsius, double most_seconds, const Path& root) {
  constexpr double kNearEnough = 2;
  constexpr double kSecondsBetweenReadings = 0.25;
  for (const Stopwatch waited; waited.seconds() < most_seconds;) {
    const std::optional<double> now = celsius ? read_celsius(root) : std::nullopt;
    if (celsius && now && *now <= *celsius + kNearEnough) return;
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min(kSecondsBetweenReadings, most_seconds - waited.seconds())));
  }
}

}  // namespace ridge
