#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Output axis i is input axis order[i].
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  Shape order;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
