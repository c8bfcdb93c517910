#pragma once

#include <span>

#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// One matrix product for each of some points: a row for each record, against the point's own weights.
struct BatchedGemm {
  Index points;
  Index rows;
  Index depth;
  std::span<const Panel> panels;  // of at most kTallTile.vectors
  const float* weights;           // by point, then panel
  const float* input;             // the first record's slot for the first point
  float* output;                  // its last panel is stored in whole vectors
  Index point_step;               // these two are the same for the input and the output
  Index row_step;
  bool fetch_ahead;
};

void multiply_batch(const BatchedGemm& products);

}  // namespace ridge::simd
