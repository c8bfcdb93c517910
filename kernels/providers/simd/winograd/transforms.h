#pragma once

#include "kernels/providers/simd/winograd/geometry.h"
#include "kernels/providers/simd/winograd/transformed_tiles.h"

// Winograd's input and output transforms, between a channels-last image and transformed tiles whose points lie row by
// row. Templates and instruction sets end here.
namespace ridge::simd {

// Patch i of `patches` goes to transformed tile i. What lies outside the image is zero.
void transform_inputs(const WinogradGeometry& geometry, Range patches, const Buffer& input,
                      const TransformedTiles& transformed);

// The reverse. It works in place, so it overwrites the transformed tiles.
void transform_outputs(const WinogradGeometry& geometry, Range patches, const TransformedTiles& transformed,
                       const OutputEpilogue& epilogue, const Buffer& output);

}  // namespace ridge::simd
