#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

struct Pad {
  static constexpr std::string_view kName = "pad";
  Shape before;
  Shape after;
  float value = 0;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
};

}  // namespace ridge
