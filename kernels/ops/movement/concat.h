#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

struct Concat {
  static constexpr std::string_view kName = "concat";
  Index axis = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
};

}  // namespace ridge
