#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/types/layout.h"

namespace ridge {

// A change of layout, or else of encoding. Only plans have it.
struct Convert {
  static constexpr std::string_view kName = "convert";
  Layout from = Layout::channels_first;
  Layout to = Layout::channels_first;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
};

}  // namespace ridge
