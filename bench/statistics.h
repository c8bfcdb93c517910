#pragma once

#include <span>
#include <vector>

namespace ridge {

// Interpolates between the nearest samples: 0 is the least, 0.5 the median and 1 the greatest.
double quantile(std::vector<double> samples, double fraction);

// Of a sample; 0 for a single value.
double standard_deviation(std::span<const double> samples);

double geometric_mean(std::span<const double> values);

struct RankTest {
  double p_value;
  double least_possible;  // what samples of these sizes give when they do not overlap at all
};

// The two-sided Mann-Whitney U test: how likely is such a separation if both samples have one source?
// It is exact, ties included, for up to 60 values in all.
RankTest rank_test(std::span<const double> first, std::span<const double> second);

}  // namespace ridge
