#include "bench/validation/accuracy_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/validation/exact_values.h"
#include "bench/validation/usefulness.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"

namespace ridge {
namespace {

// The probabilities of a final softmax, as an engine gave them.
class Probabilities {
 public:
  Probabilities(const FinalSoftmax& softmax, const Tensor& given, const Tensor& logits, Precision precision)
      : given_(given.values),
        logits_(logits),
        exact_(reference_output({make_problem(softmax.op, {logits.shape}), {}, {logits}}).values),
        classes_(logits.shape[softmax.op.axis]),
        stride_(element_count(std::span(logits.shape).subspan(softmax.op.axis + 1))),
        relative_slack_(is_16_bit(precision) ? 2e-3 * (precision == Precision::bf16 ? kBfloat16Coarseness : 1) : 1e-5),
        is_f16_(precision == Precision::f16),
        step_(softmax.stored && precision == Precision::int8 ? softmax.stored->scale : 0) {
    if (!softmax.stored) return;
    for (float& value : exact_) value = std::min(value, softmax.stored->rounded(HUGE_VALF));
    clipped_ = std::max(1 - softmax.stored->rounded(HUGE_VALF), 0.0F);
  }

  // The probabilities that reference computes from the logits.
  Tensor exact() const { return {logits_.shape, exact_}; }

  // The engine's probabilities, moved as near to those as their rounding allows.
  Tensor unrounded() const {
    Tensor nearest{logits_.shape, exact_};
    for (std::size_t i = 0; i < exact_.size(); ++i) {
      const double slack = underflow(given_[i]) + 1.5 * step_;
      nearest.values[i] = static_cast<float>(std::clamp<double>(exact_[i], given_[i] - slack, given_[i] + slack));
    }
    return nearest;
  }

  // The logits that would give the engine's probabilities. A softmax loses any offset that its logits share, so that is
  // assumed to be right.
  Tensor implied_logits() const {
    constexpr double kLeast = 1e-37;
    const std::vector<float> nearest = unrounded().values;
    Tensor implied = logits_;
    std::vector<double> gaps(classes_);
    for (Index line = 0; line < lines(); ++line) {
      double mean = 0;
      for (Index c = 0; c < classes_; ++c) {
        const Index i = position(line, c);
        const double gap = std::log(std::max<double>(nearest[i], kLeast) / std::max<double>(exact_[i], kLeast));
        gaps[c] = gap - std::clamp(gap, -relative_slack_, relative_slack_);
        mean += gaps[c] / static_cast<double>(classes_);
      }
      for (Index c = 0; c < classes_; ++c) implied.values[position(line, c)] += static_cast<float>(gaps[c] - mean);
    }
    return implied;
  }

  // How far any distribution's sum is from 1, beyond what rounding explains.
  double error_of_sums() const {
    double worst = 0;
    for (Index line = 0; line < lines(); ++line) {
      double least = 0;
      double most = clipped_;
      for (Index c = 0; c < classes_; ++c) {
        const double value = given_[position(line, c)];
        least += std::max(value - underflow(value) - 0.6 * step_, 0.0);
        most += value + underflow(value) + step_;
      }
      worst = std::max({worst, least - 1, 1 - most});
    }
    return worst;
  }

 private:
  // Near the end of a type's range, engines round, flush and clamp differently.
  double underflow(double value) const { return is_f16_ ? (value == 0 ? 0x1p-14 : 0x1p-23) : 1e-30; }
  Index lines() const { return std::ssize(exact_) / classes_; }
  Index position(Index line, Index c) const { return (line / stride_ * classes_ + c) * stride_ + line % stride_; }

  const std::vector<float>& given_;
  const Tensor& logits_;
  std::vector<float> exact_;
  Index classes_;
  Index stride_;
  double relative_slack_;
  bool is_f16_;
  double step_;
  double clipped_ = 0;  // how far short of 1 the stored range ends
};

std::string cosine_text(const AccuracyCheck& check) {
  return fmt::format("the cosine is {:.5f}, and the limit {:.3g}", check.cosine, check.least_cosine);
}

// Two independent roundings differ by twice the square of the error of one, and that square is what a cosine lacks.
double least_cosine_of_independent_roundings(const ExpectedOutput& expected) {
  if (expected.rounded_otherwise == nullptr) return kLeastCosine;
  const double cosine = distance_between(expected.rounded_otherwise->values, expected.tensor.values).cosine;
  return std::isnan(cosine) ? kLeastCosine : std::clamp(1 - 2 * (1 - cosine), kLeastUsefulCosine, kLeastCosine);
}

AccuracyCheck check_one_output(const Tensor& actual, const ExpectedOutput& expected,
                               bool rounds_independently = false) {
  const Distance distance = exact_distance(actual, expected.tensor);
  AccuracyCheck found{expected.precision, distance.error, distance.cosine};
  if (!is_finite(actual) || !is_finite(expected.tensor)) {
    return {expected.precision, HUGE_VAL, -1, {HUGE_VAL, "a value is not finite"}};
  }
  found.worst = worst_finding(actual, expected);
  const bool approximated =
      expected.parts != nullptr && std::ranges::any_of(expected.parts->parts, &OutputParts::Part::approximated);
  if (approximated && distance.max_absolute / kLeastApproximatedScale < found.error) {
    found.error = distance.max_absolute / kLeastApproximatedScale;
  } else if (expected.precision == Precision::int8) {
    if (rounds_independently) found.least_cosine = least_cosine_of_independent_roundings(expected);
    found.worst.consider((1 - found.cosine) / (1 - found.least_cosine), [&] { return cosine_text(found); });
  }
  return found;
}

}  // namespace

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); });
}

std::string AccuracyCheck::text() const {
  if (!holds()) return worst.text;
  return precision == Precision::int8
             ? cosine_text(*this)
             : fmt::format("the error is {:.3g}, and the limit {:.3g}", error, limit.value_or(error_limit(precision)));
}

AccuracyCheck check_accuracy(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                             const std::vector<FinalSoftmax>& softmaxes, Precision precision,
                             const std::vector<OutputParts>& parts, const std::vector<Tensor>& rounded_otherwise,
                             bool rounds_independently) {
  const bool has_logits = actual.size() == expected.size();
  if ((!has_logits && actual.size() + softmaxes.size() != expected.size()) ||
      !std::ranges::equal(actual, std::span(expected).first(actual.size()), {}, &Tensor::shape, &Tensor::shape)) {
    return {precision, HUGE_VAL, -1, {HUGE_VAL, "the outputs have other shapes"}};
  }
  std::map<std::size_t, const FinalSoftmax*> softmax_of;
  for (const FinalSoftmax& softmax : softmaxes) softmax_of[softmax.output] = &softmax;
  const auto against_expected = [&](const Tensor& tensor, std::size_t i) {
    return check_one_output(tensor,
                            {expected[i], precision, parts.empty() ? nullptr : &parts[i],
                             rounded_otherwise.empty() ? nullptr : &rounded_otherwise[i]},
                            rounds_independently);
  };
  AccuracyCheck all{precision};
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto include = [&](const AccuracyCheck& one) {
      all.error = std::max(all.error, one.error);
      all.cosine = std::min(all.cosine, one.cosine);
      all.least_cosine = std::min(all.least_cosine, one.least_cosine);
      all.worst.consider(one.worst.ratio_to_limit, [&] {
        return one.worst.text + (actual.size() > 1 ? fmt::format(" (output {} of {})", i + 1, actual.size()) : "");
      });
    };
    if (!softmax_of.contains(i) || !is_finite(actual[i])) {
      include(against_expected(actual[i], i));
      continue;
    }
    const FinalSoftmax& softmax = *softmax_of[i];
    const Tensor& logits = (has_logits ? actual : expected)[softmax.logits];
    const Probabilities probabilities(softmax, actual[i], logits, precision);
    // The softmax of an engine's own logits does not depend on the rounding of earlier layers, so it has a tighter
    // limit.
    const Precision of_one_layer = precision == Precision::int8 ? Precision::f16 : precision;
    if (has_logits || precision == Precision::f32) {
      include(check_one_output(probabilities.unrounded(), {probabilities.exact(), of_one_layer}));
    }
    include(has_logits ? check_one_output(probabilities.implied_logits(), {logits, of_one_layer})
                       : against_expected(probabilities.implied_logits(), softmax.logits));
    const double error = probabilities.error_of_sums();
    include(
        {.worst = {error / error_limit(of_one_layer), fmt::format("the probabilities' sum is off by {:.3g}", error)}});
  }
  return all;
}

}  // namespace ridge
