#include "bench/validation/cross_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace ridge {
namespace {

// Makes both 0 wherever they are the same infinity, or both NaN. Returns whether any other place is left.
bool drop_shared_non_finite_values(Tensor& actual, Tensor& expected) {
  bool any_left = false;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    float& x = actual.values[i];
    float& y = expected.values[i];
    if ((std::isnan(x) && std::isnan(y)) || (std::isinf(x) && x == y)) {
      x = y = 0;
    } else {
      any_left = true;
    }
  }
  return any_left;
}

std::optional<AccuracyCheck> cross_check_output(Tensor actual, Tensor expected, Precision precision) {
  // Frameworks differ in axes of size 1.
  if (actual.values.size() != expected.values.size()) {
    const std::string text =
        fmt::format("the shape is {}, not {}", shape_text(actual.shape), shape_text(expected.shape));
    return AccuracyCheck{precision, HUGE_VAL, -1, {HUGE_VAL, text}};
  }
  actual.shape = expected.shape;
  // One framework dequantises an output, and another gives its integers.
  if (is_integral(actual.type) != is_integral(expected.type)) return std::nullopt;
  if (!drop_shared_non_finite_values(actual, expected)) return std::nullopt;
  const auto is_low_score = [](float value) { return value >= 0 && value < kLeastApproximatedScale; };
  std::vector<OutputParts> parts;
  if (std::ranges::all_of(expected.values, is_low_score)) parts.emplace_back().parts[0].approximated = true;
  return check_accuracy({actual}, {expected}, {}, precision, parts);
}

}  // namespace

bool says_unchecked(std::string_view label) {
  return std::ranges::any_of(split(label, ';'),
                             [](std::string_view part) { return trim(part).starts_with(kUnchecked); });
}

std::optional<AccuracyCheck> cross_check(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                                         Precision precision) {
  AccuracyCheck all{precision};
  bool compared = false;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::optional<AccuracyCheck> found = cross_check_output(actual.at(i), expected[i], precision);
    if (!found) continue;
    const AccuracyCheck& one = *found;
    compared = true;
    all.error = std::max(all.error, one.error);
    all.cosine = std::min(all.cosine, one.cosine);
    all.worst.consider(one.worst.ratio_to_limit, [&] {
      return one.worst.text + (expected.size() > 1 ? fmt::format(" (output {} of {})", i + 1, expected.size()) : "");
    });
  }
  return compared ? std::optional(all) : std::nullopt;
}

}  // namespace ridge
