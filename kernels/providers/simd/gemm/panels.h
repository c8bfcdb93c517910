#pragma once

#include <vector>

#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// A GEMM's output channels, cut into panels (see Panel). No panel crosses from one group of a convolution to the next.
struct Panels {
  // A group's vectors are split evenly among its panels, so that none is much narrower than the register tile.
  Panels(Index inputs, Index outputs, Index groups, int tile_vectors) {
    const Index lanes = vector_lanes();
    const Index group_width = outputs / groups;
    const Index vectors = divide_up(group_width, lanes);
    const Index count = divide_up(vectors, tile_vectors);
    for (Index group = 0; group < groups; ++group) {
      for (Index i = 0, column = 0; i < count; ++i) {
        const Index packed_width = (vectors / count + (i < vectors % count ? 1 : 0)) * lanes;
        list.push_back({group * (inputs / groups), group * group_width + column, packed_columns,
                        std::min(packed_width, group_width - column)});
        column += packed_width;
        packed_columns += packed_width;
      }
    }
  }

  std::vector<Panel> list;
  Index packed_columns = 0;
};

}  // namespace ridge::simd
