#pragma once

#include <span>
#include <vector>

namespace ridge {

// Interpolates between the nearest samples: 0 is the least, 0.5 the median and 1 the greatest.
double quantile(std::vector<double> samples, double fraction);

double median(std::vector<double> samples);

// Of a sample; 0 for a single value.
double standard_deviation(std::span<const double> samples);

double geometric_mean(std::span<const double> values);

// What a sample says of the centre of its source. It is the mean of all but the highest and the lowest fifth, since
// neighbours on a machine make outliers.
struct Estimate {
  double centre;
  double standard_error;
  double freedom;  // its degrees; there are none with one value

  // Half the width of the interval that misses the true centre with this chance.
  double margin(double risk) const;
};

Estimate estimate_centre(std::vector<double> samples);

// Of `second` less `first`, which are independent: Yuen's method.
Estimate difference(const Estimate& first, const Estimate& second);

// The two-sided Mann-Whitney U test: how likely is such a separation if both samples have one source?
// It is exact, ties included, for up to 60 values in all.
double rank_test(std::span<const double> first, std::span<const double> second);

}  // namespace ridge
