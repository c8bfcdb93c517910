#pragma once

#include <array>

#include "kernels/ops/common/operator.h"
#include "kernels/ops/spatial/conv.h"

namespace ridge {

// A transposed convolution: input i adds to the outputs at window.source(i, tap), so its padding is cut from the
// output. Weights are laid out as a Conv's. A pass rewrites it with a Conv, so only reference has a kernel for it.
struct Deconv {
  static constexpr std::string_view kName = "deconv";
  Index channels = 1;
  Window window;
  Index groups = 1;
  std::array<Index, 2> extra = {};  // more outputs at the end of each axis

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const { return Conv{channels, window, groups}.weight_shape(input); }
};

}  // namespace ridge
