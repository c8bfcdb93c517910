#pragma once

#include <vector>

#include "support/numeric/statistics.h"

namespace ridge {

// The logarithm of a row's new time over its old, with what its samples say of their own spread.
struct Change {
  Estimate estimate;
  double freedom;  // the degrees of its variance, if both sides spread alike
  double weight;   // that variance over the variance of one sample

  double sample_variance() const { return estimate.standard_error * estimate.standard_error / weight; }
};

// What the rows of two reports say together about the spread of any one of them. Three samples say little of their own
// spread, which makes their interval wide; twenty rows that spread alike say much more.
class SharedSpread {
 public:
  SharedSpread() = default;
  // `risk` is each row's chance of a false alarm.
  SharedSpread(const std::vector<Change>& rows, double risk);

  // Half the width of a row's interval; infinite if there are too few rows to borrow from.
  double margin(const Change& row) const;

 private:
  double risk_ = 0;
  double usual_variance_ = 0;  // of one sample
  double usual_margin_ = 0;
  double lent_freedom_ = 0;  // high where the rows spread alike
};

}  // namespace ridge
