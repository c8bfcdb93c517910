#pragma once

#include "kernels/providers/simd/winograd/geometry.h"
#include "kernels/providers/simd/winograd/transformed_tiles.h"

// Between a channels-last image and the records of its patches, whose points lie row by row. Templates and instruction
// sets end here.
namespace ridge::simd {

// Patch i of `patches` goes to record i. What lies outside the image is zero.
void transform_inputs(const WinogradGeometry& form, Range patches, const Buffer& input,
                      const TransformedTiles& records);

// The reverse, which spoils the records.
void transform_outputs(const WinogradGeometry& form, Range patches, const TransformedTiles& records,
                       const OutputEpilogue& epilogue, const Buffer& output);

}  // namespace ridge::simd
