#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// [..., m, k] times [..., k, n], where both are inputs and their leading axes are the same.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const { return "batched"; }
  static Index macs(Shapes inputs, const Shape& output) { return element_count(output) * inputs[0].back(); }
};

}  // namespace ridge
