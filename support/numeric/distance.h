#pragma once

#include <span>

namespace ridge {

// How far some values are from those expected. If the sizes differ or any value is NaN, every measure is NaN. The
// same goes for an infinity, unless the other side has the same one.
struct Distance {
  double error;   // max|x - y| / max|y|, as in every check
  double cosine;  // 1 where both are all zero, and 0 where one is
  double max_absolute;
  double mean_absolute;
  double max_relative;  // these two are of |x - y| / |y|, wherever y is not zero
  double mean_relative;
  double rmse;
  double relative_euclidean;  // ||x - y|| / ||y||
};

Distance distance_between(std::span<const float> actual, std::span<const float> expected);

// The KL divergence of `actual` from `expected`, in nats, once both are shifted above zero by the same amount and
// normalised to sum to 1.
double kl_divergence(std::span<const float> actual, std::span<const float> expected);

}  // namespace ridge
