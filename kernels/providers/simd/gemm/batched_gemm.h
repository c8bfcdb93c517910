#pragma once

#include <span>

#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// The GEMMs of Winograd's or Strassen's algorithm, one for each point. Each has a row for each transformed tile, and
// the point's own weights. See winograd/transformed_tiles.h for points and slots.
struct BatchedGemm {
  Index points;
  Index rows;
  Index depth;
  std::span<const Panel> panels;  // each at most kTallTile.vectors wide
  const float* weights;           // by point, then panel
  const float* input;             // the first point's slot in the first transformed tile
  float* output;                  // its last panel is stored in whole vectors
  Index point_step;               // these two are the same for the input and the output
  Index row_step;
  bool fetch_ahead;
  ByteSpan next_weights;  // what the last panel prefetches, if not the weights after it in memory
};

void multiply_batch(const BatchedGemm& gemms);

}  // namespace ridge::simd
