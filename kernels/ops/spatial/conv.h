#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/types/window.h"

namespace ridge {

// Weights are [channels, input channels / groups, kernel height, kernel width].
struct Conv {
  static constexpr std::string_view kName = "conv";
  Index channels = 1;
  Window window;
  Index groups = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const;
  bool is_depthwise(const Shape& input) const { return groups == input[1] && groups == channels; }
};

}  // namespace ridge
