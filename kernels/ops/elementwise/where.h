#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The second input where the first, a boolean, is true, and else the third. All three are broadcast.
struct Where {
  static constexpr std::string_view kName = "where";

  static Shape output_shape(Shapes inputs);
  std::string attributes() const { return "select"; }
  static DataType output_type(Types inputs);
};

}  // namespace ridge
