#include "support/numeric/distance.h"

#include <algorithm>
#include <cmath>

namespace ridge {
namespace {

double ratio(double part, double whole) { return part == 0 ? 0 : part / whole; }

// Calls add(x, y) for each pair of finite values. False if the sizes differ, or any other pair is unequal.
template <class Add>
bool for_pairs(std::span<const float> actual, std::span<const float> expected, const Add& add) {
  if (actual.size() != expected.size()) return false;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(actual[i]) && std::isfinite(expected[i])) {
      add(actual[i], expected[i]);
    } else if (actual[i] != expected[i]) {
      return false;
    }
  }
  return true;
}

}  // namespace

Distance distance_between(std::span<const float> actual, std::span<const float> expected) {
  Distance found{};
  double largest = 0;
  double products = 0;
  double actual_squares = 0;
  double expected_squares = 0;
  double gap_squares = 0;
  double nonzero = 0;
  const bool comparable = for_pairs(actual, expected, [&](double x, double y) {
    const double gap = std::abs(x - y);
    largest = std::max(largest, std::abs(y));
    products += x * y;
    actual_squares += x * x;
    expected_squares += y * y;
    gap_squares += gap * gap;
    found.max_absolute = std::max(found.max_absolute, gap);
    found.mean_absolute += gap;
    if (y == 0) return;
    ++nonzero;
    found.max_relative = std::max(found.max_relative, gap / std::abs(y));
    found.mean_relative += gap / std::abs(y);
  });
  if (!comparable) return {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
  const auto count = static_cast<double>(actual.size());
  found.error = ratio(found.max_absolute, largest);
  found.cosine = gap_squares == 0 ? 1 : std::min(ratio(products, std::sqrt(actual_squares * expected_squares)), 1.0);
  found.mean_absolute = ratio(found.mean_absolute, count);
  found.mean_relative = ratio(found.mean_relative, nonzero);
  found.rmse = std::sqrt(ratio(gap_squares, count));
  found.relative_euclidean = std::sqrt(ratio(gap_squares, expected_squares));
  return found;
}

double kl_divergence(std::span<const float> actual, std::span<const float> expected) {
  constexpr double kClearance = 1e-6;  // of the range, so that no share is zero
  double low = 0;
  double high = 0;
  const auto extend_range = [&](double x, double y) {
    low = std::min({low, x, y});
    high = std::max({high, x, y});
  };
  if (!for_pairs(actual, expected, extend_range)) return NAN;
  if (low == high) return 0;
  const double raise = (high - low) * kClearance - low;
  double actual_total = 0;
  double expected_total = 0;
  double weighted = 0;
  for_pairs(actual, expected, [&](double x, double y) {
    actual_total += x + raise;
    expected_total += y + raise;
    weighted += (y + raise) * std::log((y + raise) / (x + raise));
  });
  return std::max(weighted / expected_total + std::log(actual_total / expected_total), 0.0);
}

}  // namespace ridge
