#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// A function of each element that is too rare or too long for an epilogue. Integers have abs and sign.
struct Unary {
  static constexpr std::string_view kName = "unary";
  enum Kind {
    abs,
    sqrt,
    reciprocal,
    power,  // x ^ a
    log,
    erf,
    gelu,       // x Phi(x)
    gelu_tanh,  // the same, by the usual approximation
    elu,        // a (e^x - 1) where x < 0
    softplus,
    mish,  // x tanh(softplus(x))
    floor,
    ceil,
    round,  // to nearest, ties to even
    sign,
    sin,
    cos,
  };
  Kind kind = abs;
  float a = 0;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  DataType output_type(Types inputs) const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
