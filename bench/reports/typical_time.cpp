#include "bench/reports/typical_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/numeric/statistics.h"

namespace ridge {

Quartiles Quartiles::of(const std::vector<double>& seconds) {
  return {quantile(seconds, 0.25), quantile(seconds, 0.5), quantile(seconds, 0.75)};
}

Quartiles Quartiles::of(const std::map<std::string, double>& counters, double mean_seconds) {
  const auto seconds = [&](const char* key, double otherwise) {
    const auto found = counters.find(key);
    return found != counters.end() && std::isfinite(found->second) && found->second > 0 ? found->second / 1e3
                                                                                        : otherwise;
  };
  const double middle = seconds("p50_ms", mean_seconds);
  return {seconds("p25_ms", middle), middle, seconds("p75_ms", middle)};
}

std::map<std::string, double> Quartiles::counters() const {
  return {{"p25_ms", 1e3 * lower}, {"p50_ms", 1e3 * median}, {"p75_ms", 1e3 * upper}};
}

// Repetitions are independent, so more of them narrow the spread: it is the notch of their box plot. The runs of one
// process are not, since a neighbour's work slows many in a row.
TypicalTime TypicalTime::of(std::span<const Quartiles> repetitions) {
  constexpr double kLeastSpread = 0.01;  // where a process's memory lies moves its time by about this much
  constexpr double kNotch = 1.57;
  constexpr std::size_t kEnoughRepetitions = 3;
  std::vector<double> medians;
  std::vector<double> widths;
  for (const Quartiles& one : repetitions) {
    medians.push_back(one.median);
    widths.push_back(one.upper - one.lower);
  }
  const Quartiles between = Quartiles::of(medians);
  double spread = kNotch * (between.upper - between.lower) / std::sqrt(static_cast<double>(medians.size()));
  if (medians.size() < kEnoughRepetitions) spread = std::max(spread, median(widths) / 2);
  return {between.median, std::max(spread / between.median, kLeastSpread)};
}

bool TypicalTime::ties_with(const TypicalTime& other) const {
  return std::abs(seconds - other.seconds) <= seconds * spread + other.seconds * other.spread;
}

std::string TypicalTime::lead_over(const TypicalTime& slower) const {
  return ties_with(slower) ? "tie" : fmt::format("{:.2f}x", slower.seconds / seconds);
}

std::optional<double> p99_of(const std::vector<double>& seconds) {
  return seconds.size() >= kLeastRunsForP99 ? std::optional(quantile(seconds, 0.99)) : std::nullopt;
}

}  // namespace ridge
