#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// x / (bias + alpha / size * sum of squares of the `size` channels around x) ^ beta, for an odd size.
struct Lrn {
  static constexpr std::string_view kName = "lrn";
  Index size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
