#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/validation/output_error.h"

// How close a network's outputs are to those expected, and how close they must be.
namespace ridge {

inline constexpr double kLeastCosine = 0.99;  // for int8, where an early rounding error spreads to every later layer

// A softmax hides errors in small values, so the error is measured on its logits, which become one more output.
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
  double least_cosine = kLeastCosine;
  std::optional<double> limit;  // on the error, if not the precision's usual one

  bool holds() const { return worst.ratio_to_limit <= 1; }
  // The measure that fails, or else the usual one for this precision, with its limit.
  std::string text() const;
};

bool is_finite(const Tensor& tensor);

// Compares a network's outputs with those expected. A final softmax is checked against the logits in `actual`; if that
// has none, they are recovered from the logarithms of the probabilities. `parts` and `rounded_otherwise` have an entry
// for each output of `expected`, and make the check more precise; see ExpectedOutput.
//
// In dynamic int8, the last bit of one value can move a scale, and with it how every later value rounds. An engine then
// `rounds_independently` of reference, and its cosine may fall twice as far short of 1 as that of `rounded_otherwise`.
AccuracyCheck check_accuracy(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                             const std::vector<FinalSoftmax>& softmaxes, Precision precision = Precision::f32,
                             const std::vector<OutputParts>& parts = {},
                             const std::vector<Tensor>& rounded_otherwise = {}, bool rounds_independently = false);

}  // namespace ridge
