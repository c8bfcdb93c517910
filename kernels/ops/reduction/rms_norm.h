#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// x / sqrt(mean(x^2) + epsilon) over all the axes from `axis` on, times the second input. That has the rank of the
// first, and is broadcast.
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  static constexpr bool kComposite = true;
  Index axis = 1;
  float epsilon = 1e-5F;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
