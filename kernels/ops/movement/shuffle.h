#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Sees the channels as [groups, channels / groups], and transposes them.
struct Shuffle {
  static constexpr std::string_view kName = "shuffle";
  Index groups = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
