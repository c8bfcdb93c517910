#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/problem.h"

// How close a network's outputs are to those expected, and how close they must be.
namespace ridge {

inline constexpr double kNetworkTolerance = 1e-3;
inline constexpr double kLeastCosine = 0.99;  // for int8, where one step at an early layer moves the rest

// A softmax squeezes small values out of sight, so the error is taken on its input, which becomes one more output.
struct FinalSoftmax {
  Softmax op;
  std::size_t output;
  std::size_t logits;
  std::optional<Encoding> stored;  // where the model's file quantises the probabilities
};

// The worst of any output.
struct Agreement {
  Precision precision;
  double error = 0;
  double cosine = 1;

  bool holds() const;
  // The measure that counts at this precision, and its limit.
  std::string text() const;
};

// A final softmax is held to the logits in `actual`. Where that lacks them, it is compared by its logarithm.
Agreement agreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                    const std::vector<FinalSoftmax>& softmaxes, Precision precision = Precision::f32);

}  // namespace ridge
