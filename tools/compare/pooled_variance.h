#pragma once

#include <vector>

#include "support/numeric/statistics.h"

namespace ridge {

// The logarithm of a row's new time over its old time, with the variance that its own samples give.
struct Change {
  Estimate estimate;
  double freedom;  // degrees of freedom of its variance, if both sides have the same variance
  double weight;   // that variance over the variance of one sample

  double sample_variance() const { return estimate.standard_error * estimate.standard_error / weight; }
};

// Estimates one row's variance with the help of all rows of two reports, as a moderated t-test does. Three samples say
// little about their own variance, which makes their interval wide; twenty rows of similar variance say much more.
class PooledVariance {
 public:
  PooledVariance() = default;
  // `risk` is each row's chance of a false alarm.
  PooledVariance(const std::vector<Change>& rows, double risk);

  // Half the width of a row's interval; infinite if there are too few rows to borrow from.
  double margin(const Change& row) const;

 private:
  double risk_ = 0;
  double typical_variance_ = 0;  // of one sample
  double typical_margin_ = 0;
  double prior_freedom_ = 0;  // high where the rows have similar variances
};

}  // namespace ridge
