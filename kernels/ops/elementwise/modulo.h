#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The remainder of a division, with inputs as a Binary's. A divisor of 0 gives 0 for integers, and NaN otherwise.
struct Modulo {
  static constexpr std::string_view kName = "modulo";
  bool truncated = false;  // whether it has the sign of the dividend, as in C, or else that of the divisor

  static Shape output_shape(Shapes inputs);
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
