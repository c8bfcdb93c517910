#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  Index axis = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
