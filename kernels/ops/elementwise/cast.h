#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Converts each element as TypeTraits describes. A cast to f16 or bf16 rounds the values, and gives a real tensor like
// any other, whose storage the run's precision decides.
struct Cast {
  static constexpr std::string_view kName = "cast";
  DataType to = DataType::f32;

  static Shape output_shape(Shapes inputs);
  std::string attributes() const;
  DataType output_type(Types inputs) const;
};

}  // namespace ridge
