#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The first input, with some positions of its first axis changed. The second is a vector of them, as a Gather has, and
// the third has what goes to each. They are applied in order, so a position may come twice. Integers
// and booleans combine as in a Binary, and the larger or smaller of a NaN and a number is NaN.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  static constexpr std::size_t kIndexInput = 1;
  enum Kind { replace, add, multiply, max, min };
  Kind kind = replace;

  static Shape output_shape(Shapes inputs);
  std::string attributes() const;
  static DataType output_type(Types inputs);
};

}  // namespace ridge
