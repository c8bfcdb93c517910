#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// [..., k] times weights of [columns, k], transposed, gives [..., columns].
struct Gemm {
  static constexpr std::string_view kName = "gemm";
  Index columns = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static Index macs(Shapes inputs, const Shape& output) { return element_count(output) * inputs[0].back(); }
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const { return {columns, input.back()}; }
};

}  // namespace ridge
