#pragma once

#include <array>

#include "kernels/ops/common/operator.h"

namespace ridge {

// Sees the channels as [block height, block width, channels], and spreads each pixel over a block.
struct DepthToSpace {
  static constexpr std::string_view kName = "depth_to_space";
  std::array<Index, 2> block = {1, 1};

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
