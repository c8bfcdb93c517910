#include "bench/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/trial.h"
#include "support/distance.h"

namespace ridge {
namespace {

double most_error(Precision precision) { return precision == Precision::f32 ? kNetworkTolerance : kHalfTolerance; }

void include(Agreement& worst, std::span<const float> actual, std::span<const float> expected) {
  const double error = relative_error(actual, expected);
  const double cosine = distance_between(actual, expected).cosine;
  worst.error = std::max(worst.error, error);
  worst.cosine = std::min(worst.cosine, std::isnan(cosine) ? -1 : cosine);
}

// Over a single class every logarithm is 0, which gives the error no scale. Any two classes have one as large as that
// of a half. A cosine needs them centred, or what they all share would hide their differences.
std::vector<float> logarithms(std::vector<float> probabilities, bool centred) {
  constexpr float kLeast = 1e-30F;  // near the end of f32, engines flush and clamp differently
  probabilities.push_back(0.5F);
  for (float& value : probabilities) value = std::log(value < kLeast ? kLeast : value);
  const double mean =
      std::reduce(probabilities.begin(), probabilities.end(), 0.0) / static_cast<double>(probabilities.size());
  for (float& value : probabilities) value -= centred ? static_cast<float>(mean) : 0;
  return probabilities;
}

void include_by_logits(Agreement& worst, const FinalSoftmax& softmax, const Tensor& actual, const Tensor& logits) {
  Tensor expected = reference_output({make_problem(softmax.op, {logits.shape}), {}, {logits}});
  if (const std::optional<Encoding>& stored = softmax.stored) {
    for (float& value : expected.values) value = std::min(value, stored->rounded(HUGE_VALF));
    if (worst.precision == Precision::int8 && steps_apart(actual, expected, *stored) <= 1) return;
  }
  include(worst, actual.values, expected.values);
}

}  // namespace

bool Agreement::holds() const {
  return precision == Precision::int8 ? cosine >= kLeastCosine : error <= most_error(precision);
}

std::string Agreement::text() const {
  return precision == Precision::int8
             ? fmt::format("the cosine is {:.5f}, and the limit {:g}", cosine, kLeastCosine)
             : fmt::format("the error is {:.3g}, and the limit {:g}", error, most_error(precision));
}

Agreement agreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                    const std::vector<FinalSoftmax>& softmaxes, Precision precision) {
  const bool has_logits = actual.size() == expected.size();
  if ((!has_logits && actual.size() + softmaxes.size() != expected.size()) ||
      !std::ranges::equal(actual, std::span(expected).first(actual.size()), {}, &Tensor::shape, &Tensor::shape)) {
    return {precision, HUGE_VAL, -1};
  }
  Agreement worst{precision};
  const bool integers = precision == Precision::int8;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto softmax = std::ranges::find(softmaxes, i, &FinalSoftmax::output);
    if (softmax != softmaxes.end() && has_logits) {
      include_by_logits(worst, *softmax, actual[i], actual[softmax->logits]);
      continue;
    }
    // Rounded probabilities have no useful logarithms.
    const bool by_logarithms = softmax != softmaxes.end() && !(integers && softmax->stored);
    if (by_logarithms) include(worst, logarithms(actual[i].values, integers), logarithms(expected[i].values, integers));
    if (!by_logarithms || !integers) include(worst, actual[i].values, expected[i].values);
  }
  return worst;
}

}  // namespace ridge
