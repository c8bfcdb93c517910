#pragma once

#include <limits>
#include <string>

#include "bench/validation/output_parts.h"

// The error of one output, with each concatenated part, batch item and channel on a scale of its own.
namespace ridge {

inline constexpr double kNetworkTolerance = 1e-3;

// The limit of |x - y| over the scale of y.
double most_error(Precision precision);

// Engines compute a sigmoid to about 1e-7 however small it is, so values behind one have at least this scale.
inline constexpr double kLeastApproximatedScale = 4e-3;

// An output of reference, whose values are finite.
struct ExpectedOutput {
  const Tensor& tensor;
  Precision precision;
  const OutputParts* parts = nullptr;  // without them, it has one scale
  // The same output, rounded otherwise: its distance shows how far rounding moves each value. See check_outputs.
  const Tensor* rounded_otherwise = nullptr;
};

// For each value, what its error is divided by.
std::vector<float> error_scales(const ExpectedOutput& expected);

struct Finding {
  double share = 0;  // of its limit, so more than 1 fails
  std::string text;

  // Takes the place of this one if it is worse. NaN is the worst.
  template <class Describe>
  void consider(double other_share, const Describe& describe) {
    if (other_share <= share) return;
    share = other_share > share ? other_share : std::numeric_limits<double>::infinity();
    text = describe();
  }
};

// The largest error, or a factor that the values of the output, a part or a batch item have in common.
Finding worst_finding(const Tensor& actual, const ExpectedOutput& expected);

}  // namespace ridge
