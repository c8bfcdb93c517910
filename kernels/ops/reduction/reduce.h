#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/types/window.h"

namespace ridge {

// Over the neighbouring `axes`, which keep a size of 1. Integers have all but the mean, and booleans max and min.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  enum Kind { sum, mean, max, min, product };
  Kind kind = sum;
  Range axes;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  DataType output_type(Types inputs) const;
};

}  // namespace ridge
