#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The `count` largest or smallest values along one axis, in that order, and as a second output their positions. Of
// equal values the earlier comes first, and a NaN is larger than any number.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  Index axis = 0;
  Index count = 1;
  bool largest = true;

  std::vector<Shape> output_shapes(Shapes inputs) const;
  std::string attributes() const;
  Index operations(Shapes inputs, const Shape& /*output*/) const { return element_count(inputs[0]) * count; }
  static std::vector<DataType> output_types(Types inputs);
};

}  // namespace ridge
