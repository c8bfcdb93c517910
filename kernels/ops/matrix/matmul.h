#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// [..., m, k] times [..., k, n], where both are inputs of one rank. In a plain one, their leading axes are the same.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  bool transposes_left = false;   // the first input is [..., k, m]
  bool transposes_right = false;  // the second is [..., n, k]
  bool broadcasts = false;        // whether either may have a size of 1 on a leading axis

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const { return element_count(output) * depth(inputs); }
  std::optional<Term> decompose(Terms inputs) const;
  bool is_composite() const { return transposes_left || transposes_right || broadcasts; }

  Index depth(Shapes inputs) const { return inputs[0].end()[transposes_left ? -2 : -1]; }
};

}  // namespace ridge
