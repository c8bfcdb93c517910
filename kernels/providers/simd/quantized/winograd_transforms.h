#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// Winograd's transforms on integers, for a 3x3 window and patches of 2x2 or 4x4 outputs.
//
// The filters are scaled to whole numbers, so the result is 4 or 576 times the true sum, modulo 2^32. As 576 is 9 * 64
// and 9 has an inverse modulo 2^32, that gives the sum exactly, wherever 4 or 64 times it fits in 32 bits.
namespace ridge::simd {

struct IntegerPatches {
  int side;  // in outputs
  ImageShape in;
  ImageShape out;
  Window window;

  Index points() const { return Index{side + 2} * (side + 2); }
  Index down() const { return divide_up(out.height, side); }
  Index across() const { return divide_up(out.width, side); }
  Index count() const { return out.batch * down() * across(); }
};

// Writes [point, patch, channel], with `point_step` values from a point to the next. `padding` is a pixel of zeros.
void transform_integer_inputs(const IntegerPatches& form, Range patches, const Buffer& input,
                              const std::int8_t* padding, std::int16_t* records, Index point_step);

// Reads [patch, point, two vectors] for one panel.
void transform_integer_outputs(const IntegerPatches& form, Range patches, const std::int32_t* products,
                               const Panel& panel, const Outputs& outputs);

}  // namespace ridge::simd
