#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The running sum along one axis, of real numbers or of integers.
struct CumSum {
  static constexpr std::string_view kName = "cum_sum";
  static constexpr bool kComposite = true;
  Index axis = 0;
  bool exclusive = false;  // whether each sum leaves out its own position
  bool reverse = false;    // whether it starts at the end

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
