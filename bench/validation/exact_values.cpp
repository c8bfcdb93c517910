#include "bench/validation/exact_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ridge {

ExactValue exact_value(const Tensor& tensor, Index position) {
  if (!is_integral(tensor.type)) return tensor.values[position];
  const std::int64_t bits = tensor.integers[position];
  return tensor.type == DataType::u64 ? static_cast<ExactValue>(static_cast<std::uint64_t>(bits))
                                      : static_cast<ExactValue>(bits);
}

std::string element_text(const Tensor& tensor, Index position) {
  if (!is_integral(tensor.type)) return fmt::format("{:g}", tensor.values[position]);
  const std::int64_t bits = tensor.integers[position];
  return tensor.type == DataType::u64 ? std::to_string(static_cast<std::uint64_t>(bits)) : std::to_string(bits);
}

Distance exact_distance(const Tensor& actual, const Tensor& expected) {
  Distance distance = distance_between(actual.values, expected.values);
  if (!is_integral(actual.type) || !is_integral(expected.type) || std::isnan(distance.error)) return distance;
  ExactValue gap = 0;
  ExactValue largest = 0;
  for (Index i = 0; i < std::ssize(expected.values); ++i) {
    gap = std::max(gap, std::abs(exact_value(actual, i) - exact_value(expected, i)));
    largest = std::max(largest, std::abs(exact_value(expected, i)));
  }
  distance.max_absolute = static_cast<double>(gap);
  distance.error = gap == 0 ? 0 : static_cast<double>(gap / largest);
  return distance;
}

}  // namespace ridge
