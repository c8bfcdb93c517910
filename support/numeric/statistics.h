#pragma once

#include <array>
#include <span>
#include <vector>

namespace ridge {

// Interpolates between the nearest samples: 0 is the least, 0.5 the median and 1 the greatest.
double quantile(std::vector<double> samples, double fraction);

double median(std::vector<double> samples);

// The sample standard deviation; 0 for a single value.
double standard_deviation(std::span<const double> samples);

double geometric_mean(std::span<const double> values);

// An estimate of a distribution's centre. It is the 20% trimmed mean, since other work on a machine makes outliers.
struct Estimate {
  double centre;
  double standard_error;
  double freedom;  // degrees of freedom; 0 for a single value

  // Half the width of the confidence interval that misses the true centre with probability `risk`.
  double margin(double risk) const;
};

Estimate estimate_centre(std::vector<double> samples);

// `second` minus `first`, for independent samples, by Yuen's method.
Estimate difference(const Estimate& first, const Estimate& second);

// Wilson's 95% confidence interval of the share `hits` / `trials`.
std::array<double, 2> share_interval(long hits, long trials);

// The p-value of the two-sided Mann-Whitney U test. It is exact, ties included, for up to 60 values in all.
double rank_test(std::span<const double> first, std::span<const double> second);

}  // namespace ridge
