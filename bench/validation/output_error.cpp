#include "bench/validation/output_error.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "bench/validation/exact_values.h"
#include "kernels/validation/tolerance.h"

namespace ridge {
namespace {

using Part = OutputParts::Part;

struct Limits {
  double error;
  double times_rounding;  // how many times as far from reference as `rounded_otherwise` a correct engine may be
  double roughest = 1;    // how many times `error` is allowed where nothing is known of rounding
};

// In f32 and f16 an engine rounds its accumulators at every step, and reference only once. No engine accumulates in
// bf16, so that gets all of kBfloat16Tolerance only where rounding is seen to need it.
constexpr std::array kLimits = {Limits{kNetworkTolerance, 30}, Limits{kHalfTolerance, 30},
                                Limits{kBfloat16Tolerance / 4, 5, 4}, Limits{5e-2, 2.5, 10}};

const Limits& limits_of(Precision precision) { return kLimits.at(static_cast<int>(arithmetic_of(precision))); }

// Statistics of some of an output's values, and of their differences from another tensor's.
struct ErrorStatistics {
  void add(double other, double value) {
    if (samples == 0 || value != last) ++samples;
    last = value;
    largest = std::max(largest, std::abs(value));
    gap = std::max(gap, std::abs(other - value));
    squares += value * value;
    gap_squares += (other - value) * (other - value);
    gap_products += (other - value) * value;
  }

  double samples = 0;  // a run of equal values, as a ReLU leaves, says no more than one does
  double last = 0;
  double largest = 0;
  double gap = 0;
  double squares = 0;
  double gap_squares = 0;
  double gap_products = 0;
};

// The factor by which the largest of so few samples may, by chance, underestimate the spread of their distribution.
double small_sample_factor(double samples) { return std::min(std::pow(1e3, 1 / samples), 16.0); }

int part_at(const OutputParts& parts, Index position) { return parts.part_of.empty() ? 0 : parts.part_of[position]; }

Part any_of(const OutputParts& parts) {
  return {std::ranges::any_of(parts.parts, &Part::approximated),
          std::ranges::any_of(parts.parts, &Part::probabilities)};
}

class ScaleFinder {
 public:
  explicit ScaleFinder(const ExpectedOutput& expected)
      : expected_(expected),
        others_((expected.rounded_otherwise != nullptr ? *expected.rounded_otherwise : expected.tensor).values),
        scales_(others_.size()) {}

  std::vector<float> find_scales() {
    const Index count = std::ssize(scales_);
    ErrorStatistics whole;
    for (Index i = 0; i < count; ++i) add(whole, i);
    const double scale = scale_of_output(whole, expected_.parts != nullptr ? any_of(*expected_.parts) : Part());
    std::ranges::fill(scales_, scale);
    if (expected_.parts == nullptr) return std::move(scales_);

    const std::vector<Part>& parts = expected_.parts->parts;
    std::vector<ErrorStatistics> part_stats(parts.size());
    for (Index i = 0; i < count; ++i) add(part_stats[part_at(*expected_.parts, i)], i);
    for (std::size_t i = 0; i < parts.size(); ++i)
      part_scales_.push_back(scale_within(scale, part_stats[i], parts[i], 1));
    for (Index i = 0; i < count; ++i) scales_[i] = static_cast<float>(part_scales_[part_at(*expected_.parts, i)]);

    // Which axis holds the channels depends on the format, so each is taken in turn.
    Index stride = count;
    for (const Index length : expected_.tensor.shape) {
      stride /= length;
      for (Index index = 0; index < length && length > 1 && length < count; ++index) {
        tighten_scales_of_slice(index * stride, stride, length * stride);
      }
    }
    return std::move(scales_);
  }

 private:
  void add(ErrorStatistics& stats, Index i) const { stats.add(others_[i], expected_.tensor.values[i]); }
  bool knows_rounding() const { return expected_.rounded_otherwise != nullptr; }
  bool is_int8() const { return expected_.precision == Precision::int8; }

  static double own_scale(const ErrorStatistics& stats, Part part) {
    return std::max(stats.largest, part.approximated ? kLeastApproximatedScale : 0);
  }

  double rounding_scale(const ErrorStatistics& stats) const {
    const Limits& limits = limits_of(expected_.precision);
    return limits.times_rounding * small_sample_factor(stats.samples) * stats.gap / limits.error;
  }

  // Sensitivity to rounding loosens the limit freely only in int8, and in 16 bits after a sigmoid, which magnifies it.
  double scale_of_output(const ErrorStatistics& whole, Part part) const {
    const double own = own_scale(whole, part);
    const double roughest = limits_of(expected_.precision).roughest * own;
    if (!knows_rounding()) return roughest;
    const bool magnified = is_16_bit(expected_.precision) && part.probabilities;
    return std::clamp(rounding_scale(whole), own, is_int8() || magnified ? HUGE_VAL : roughest);
  }

  double scale_within(double outer, const ErrorStatistics& stats, Part part, double margin) const {
    constexpr double kLeastShare = 0.02;  // its values may be small differences of large terms
    const bool measured = knows_rounding() && stats.samples > 2;
    const bool is_f32 = expected_.precision == Precision::f32;
    double least = is_f32 ? kLeastShare * outer : (measured ? 0 : outer);
    if (part.probabilities) least = std::min(least, is_int8() ? 1 / error_limit(Precision::int8) : 1);
    // The best scores are the answer, however small they are beside the boxes.
    if (part.selected && (part.approximated || part.probabilities) && (is_f32 || knows_rounding())) least = 0;
    least = std::max(least, own_scale(stats, part));
    if (part.indices) least = std::min(least, 0.5 / error_limit(expected_.precision));  // the next one is wrong
    if (knows_rounding()) least = std::max(least, margin * rounding_scale(stats));
    return std::min(outer, least);
  }

  // The slice is runs of `run` values from `first` on, `period` apart.
  void tighten_scales_of_slice(Index first, Index run, Index period) {
    constexpr double kMargin = 4;  // among so many slices, some round far worse than `rounded_otherwise` shows
    const auto for_positions = [&](const auto& visit) {
      for (Index start = first; start < std::ssize(scales_); start += period) {
        for (Index i = start; i < start + run; ++i) visit(i, part_at(*expected_.parts, i));
      }
    };
    std::map<int, ErrorStatistics> part_stats;
    for_positions([&](Index i, int part) { add(part_stats[part], i); });
    std::map<int, float> scales;
    for (const auto& [number, stats] : part_stats) {
      Part part = expected_.parts->parts[number];
      part.selected = false;  // a slice need not hold the best
      // One quantisation step of an int8 logit can turn a score near 0 into a large one.
      const bool erratic = is_int8() && part.probabilities;
      scales[number] =
          erratic ? HUGE_VALF : static_cast<float>(scale_within(part_scales_[number], stats, part, kMargin));
    }
    for_positions([&](Index i, int part) { scales_[i] = std::min(scales_[i], scales[part]); });
  }

  const ExpectedOutput& expected_;
  const std::vector<float>& others_;
  std::vector<float> scales_;
  std::vector<double> part_scales_;
};

std::string position_text(const Shape& shape, Index position) {
  Shape indices(shape.size());
  for (Index axis = std::ssize(shape) - 1; axis >= 0; position /= shape[axis--]) indices[axis] = position % shape[axis];
  return fmt::format("[{}]", fmt::join(indices, ", "));
}

Finding unequal_integers(const Tensor& actual, const Tensor& expected) {
  Index count = 0;
  Index first = 0;
  for (Index i = 0; i < std::ssize(expected.values); ++i) {
    if (exact_value(actual, i) != exact_value(expected, i) && count++ == 0) first = i;
  }
  if (count == 0) return {};
  return {HUGE_VAL, fmt::format("the integers differ in {} of {} places: {} is {}, not {}", count,
                                expected.values.size(), position_text(expected.shape, first),
                                element_text(actual, first), element_text(expected, first))};
}

// Detects a common scale factor. Rounding scatters values around the right ones, so a factor stands out even where it
// moves them less than rounding does.
class Gain {
 public:
  void add(double actual, double expected, double allowed) {
    stats_.add(actual, expected);
    allowed_ = std::max(allowed_, allowed);
  }

  // Scatter in the expected values shrinks the slope, and scatter in the others swells their norm. A factor moves both.
  double factor() const {
    const double slope = 1 + stats_.gap_products / stats_.squares;
    const double norms = std::sqrt(std::max(2 * slope - 1 + stats_.gap_squares / stats_.squares, 0.0));
    return std::clamp(1.0, std::min(slope, norms), norms);
  }

  double ratio_to_limit(Part part) const {
    constexpr double kMostGain = 0.05;
    if (stats_.samples <= 2) return 0;
    const double along = stats_.gap_products * stats_.gap_products / stats_.squares;
    const double scatter = std::sqrt(std::max(stats_.gap_squares - along, 0.0));
    double limit =
        std::max(kMostGain, 3 * small_sample_factor(stats_.samples - 1) * scatter * stats_.largest / stats_.squares);
    // A few such values may outweigh the rest, and all be too small to be exact.
    if (part.probabilities || part.approximated) limit = std::max(limit, allowed_ / std::sqrt(stats_.squares));
    return part.approximated && stats_.largest < kLeastApproximatedScale ? 0 : std::abs(factor() - 1) / limit;
  }

 private:
  ErrorStatistics stats_;
  double allowed_ = 0;
};

}  // namespace

double error_limit(Precision precision) { return limits_of(precision).error; }

std::vector<float> error_scales(const ExpectedOutput& expected) { return ScaleFinder(expected).find_scales(); }

Finding worst_finding(const Tensor& actual, const ExpectedOutput& expected) {
  if (is_integral(expected.tensor.type)) return unequal_integers(actual, expected.tensor);
  const std::vector<float> scales = error_scales(expected);
  const double limit = error_limit(expected.precision);
  const OutputParts one_part;
  const OutputParts& parts = expected.parts != nullptr ? *expected.parts : one_part;
  const Shape& shape = expected.tensor.shape;
  const Index count = std::ssize(scales);
  const Index item_size = shape.size() > 1 ? count / shape[0] : count;

  Gain whole;
  std::vector<Gain> by_part(parts.parts.size());
  std::vector<Gain> by_item(count / item_size);
  double error = 0;
  Index worst = 0;
  for (Index i = 0; i < count; ++i) {
    const double x = actual.values[i];
    const double y = expected.tensor.values[i];
    for (Gain* gain : {&whole, &by_part[part_at(parts, i)], &by_item[i / item_size]})
      gain->add(x, y, limit * scales[i]);
    if (x == y || std::abs(x - y) / scales[i] <= error) continue;
    error = std::abs(x - y) / scales[i];
    worst = i;
  }
  Finding found{error / limit,
                fmt::format("the error is {:.3g}, and the limit {:g}: {} is {:g}, not {:g}", error, limit,
                            position_text(shape, worst), actual.values[worst], expected.tensor.values[worst])};
  const auto consider = [&](const Gain& gain, Part part, std::string_view kind, std::size_t number) {
    found.consider(gain.ratio_to_limit(part), [&] {
      return fmt::format("the values{} are {:.3g} times those expected",
                         kind.empty() ? "" : fmt::format(" of {} {}", kind, number), gain.factor());
    });
  };
  const Part any = any_of(parts);
  consider(whole, any, "", 0);
  for (std::size_t i = 0; i < by_part.size(); ++i) consider(by_part[i], parts.parts[i], "concatenated part", i);
  // Among thousands of short rows, some would stray by chance.
  for (std::size_t i = 0; i < by_item.size() && std::ssize(by_item) < item_size; ++i)
    consider(by_item[i], any, "batch item", i);
  return found;
}

}  // namespace ridge
