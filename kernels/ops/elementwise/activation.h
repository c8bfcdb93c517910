#pragma once

#include <limits>

#include "kernels/ops/common/operator.h"

namespace ridge {

struct Activation {
  static constexpr std::string_view kName = "activation";
  enum Kind {
    none,
    clamp,         // to [a, b]
    leaky,         // a x where x < 0
    hard_sigmoid,  // a x + b, clamped to [0, 1]
    hard_swish,    // x hard_sigmoid(x)
    sigmoid,
    swish,  // x sigmoid(x)
    tanh,
    exp,
  };
  Kind kind = none;
  float a = 0;
  float b = 0;

  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  static constexpr Activation relu() { return {clamp, 0, kUnbounded}; }
  bool operator==(const Activation&) const = default;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
