#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Normalises each group of channels of each item of the batch. Instance norm has a group for each channel. A scale and
// a shift may follow as inputs, as for LayerNorm.
struct GroupNorm {
  static constexpr std::string_view kName = "group_norm";
  static constexpr bool kComposite = true;
  Index groups = 1;
  float epsilon = 1e-5F;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
