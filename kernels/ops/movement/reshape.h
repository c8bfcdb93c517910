#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Needs no kernel: a plan makes it a view of its input.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);

  // To `shape`, in which one dimension may be -1.
  static Reshape inferred(Shape shape, const Shape& input);
};

}  // namespace ridge
