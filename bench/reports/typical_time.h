#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// The one statistic that names winners, on the console, on the page and in a recommendation.
namespace ridge {

// The quartiles of one repetition's runs, in seconds.
struct Quartiles {
  double lower;
  double median;
  double upper;

  static Quartiles of(const std::vector<double>& seconds);
  // From a row's counters. Older reports and other programs' lack some or all, for which `mean_seconds` stands.
  static Quartiles of(const std::map<std::string, double>& counters, double mean_seconds);
  std::map<std::string, double> counters() const;
};

struct TypicalTime {
  double seconds = 0;  // the median of the repetitions' medians
  double spread = 0;   // how far noise may have moved that, as a share of it

  static TypicalTime of(std::span<const Quartiles> repetitions);
  // Whether the difference is inside the noise.
  bool ties_with(const TypicalTime& other) const;
  // "1.25x" if this is so many times as fast, or "tie".
  std::string lead_over(const TypicalTime& slower) const;
};

// With fewer, the 99th percentile would be little more than the slowest run.
inline constexpr std::size_t kLeastRunsForP99 = 100;

std::optional<double> p99_of(const std::vector<double>& seconds);

}  // namespace ridge
