#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/validation/output_error.h"

// How close a network's outputs are to those expected, and how close they must be.
namespace ridge {

inline constexpr double kLeastCosine = 0.99;  // for int8, where one step at an early layer moves the rest

// A softmax squeezes small values out of sight, so the error is taken on its input, which becomes one more output.
struct FinalSoftmax {
  Softmax op;
  std::size_t output;
  std::size_t logits;
  std::optional<Encoding> stored;  // where the model's file quantises the probabilities
};

struct AccuracyCheck {
  Precision precision;
  double error = 0;  // these two are the worst of any output, taken whole
  double cosine = 1;
  Finding worst;  // by any measure

  bool holds() const { return worst.share <= 1; }
  // What fails or else the usual measure at this precision, with its limit.
  std::string text() const;
};

bool is_finite(const Tensor& tensor);

// A final softmax is held to the logits in `actual`. Where that lacks them, they are worked out from its logarithms.
// `parts` and `rounded_otherwise` go by the outputs of `expected`, and make the check finer; see ExpectedOutput.
AccuracyCheck check_accuracy(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                             const std::vector<FinalSoftmax>& softmaxes, Precision precision = Precision::f32,
                             const std::vector<OutputParts>& parts = {},
                             const std::vector<Tensor>& rounded_otherwise = {});

}  // namespace ridge
