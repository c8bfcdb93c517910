#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Compares two inputs as a Binary takes them, and gives booleans. With a NaN, only not_equal is true.
struct Compare {
  static constexpr std::string_view kName = "compare";
  enum Kind { equal, not_equal, less, less_equal, greater, greater_equal };
  Kind kind = equal;

  static Shape output_shape(Shapes inputs);
  std::string attributes() const;
  static DataType output_type(Types inputs);
};

}  // namespace ridge
