#pragma once

#include <limits>
#include <string>

#include "bench/validation/output_parts.h"

// The error of one output, with each concatenated part, batch item and channel on a scale of its own.
namespace ridge {

inline constexpr double kNetworkTolerance = 1e-3;

// The largest allowed |actual - expected|, relative to the scale of the expected value.
double error_limit(Precision precision);

// Engines compute a sigmoid to about 1e-7 however small it is, so values behind one have at least this scale.
inline constexpr double kLeastApproximatedScale = 4e-3;

// An output of reference, whose values are finite.
struct ExpectedOutput {
  const Tensor& tensor;
  Precision precision;
  const OutputParts* parts = nullptr;  // without them, it has one scale
  // The same output, computed with different rounding. Its distance from `tensor` shows how far rounding alone moves
  // each value. See check_outputs.
  const Tensor* rounded_otherwise = nullptr;
};

// For each value, what its error is divided by.
std::vector<float> error_scales(const ExpectedOutput& expected);

// The worst deviation found so far.
struct Finding {
  double ratio_to_limit = 0;  // the deviation over its limit, so more than 1 fails
  std::string text;

  // Keeps the other deviation instead if that is worse. NaN is the worst.
  template <class Describe>
  void consider(double other_ratio, const Describe& describe) {
    if (other_ratio <= ratio_to_limit) return;
    ratio_to_limit = other_ratio > ratio_to_limit ? other_ratio : std::numeric_limits<double>::infinity();
    text = describe();
  }
};

// The worst of the largest error and of any common scale factor in the output, one of its parts or a batch item.
// An integral output must be exactly equal.
Finding worst_finding(const Tensor& actual, const ExpectedOutput& expected);

}  // namespace ridge
