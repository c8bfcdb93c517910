#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// `count` positions along one axis, from `begin`, `step` apart.
struct Slice {
  static constexpr std::string_view kName = "slice";
  Index axis = 0;
  Index begin = 0;
  Index count = 1;
  Index step = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
