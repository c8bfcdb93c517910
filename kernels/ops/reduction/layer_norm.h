#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Normalises over all the axes from `axis` on, multiplies by the second input, and adds the third, if there is one.
// Those two have the rank of the first, and are broadcast.
struct LayerNorm {
  static constexpr std::string_view kName = "layer_norm";
  static constexpr bool kComposite = true;
  Index axis = 1;
  float epsilon = 1e-5F;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
