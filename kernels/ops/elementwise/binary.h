#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Two inputs of one rank and one type; an axis of size 1 is broadcast. Integers wrap around, and their division rounds
// towards zero, or gives 0 for a divisor of 0. Of booleans, min is "and" and max is "or".
struct Binary {
  static constexpr std::string_view kName = "binary";
  enum Kind { add, subtract, multiply, divide, max, min, prelu };  // prelu: x y where x < 0, else x
  Kind kind = add;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  DataType output_type(Types inputs) const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
