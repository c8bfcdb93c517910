#pragma once

#include "kernels/core/kernel.h"

namespace ridge::simd {

// Transformed patches. A record has a slot for each of a patch's points, and a slot has a value for each channel.
struct TransformedTiles {
  float* first;
  Index slot;    // floats from a slot to the next; whole vectors, with room for all the channels
  Index stride;  // from a record to the next
};

// What a transform back to the image does on its way.
struct OutputEpilogue {
  const float* bias;  // padded to whole vectors
  Buffer residual;
  Activation activation;
};

}  // namespace ridge::simd
