#pragma once

#include "kernels/core/kernel.h"

namespace ridge::simd {

// A transformed tile is one patch of the image after the input transform, or before the output transform. Its elements
// are called points: F(4x4, 3x3) has 36, and Strassen's algorithm 7. Each point has a slot, which holds a value for
// each channel. These are not the register tiles of gemm/tile.h, where a transformed tile is just one row of a GEMM.
struct TransformedTiles {
  float* first;
  Index slot;    // floats from a slot to the next; whole vectors, with room for all the channels
  Index stride;  // from a transformed tile to the next
};

// What the output transform applies before it stores to the image.
struct OutputEpilogue {
  const float* bias;  // padded to whole vectors
  Buffer residual;
  Activation activation;
};

}  // namespace ridge::simd
