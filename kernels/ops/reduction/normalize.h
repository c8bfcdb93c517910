#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// (x - mean) / sqrt(variance + epsilon), over all the axes from `axis` on: the core of layer, group and instance norm.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  Index axis = 1;
  float epsilon = 1e-5F;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
