#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// Winograd's transforms on integers, for a 3x3 window and patches of 2x2 or 4x4 outputs. Patches, points and
// transformed tiles are as in winograd/transformed_tiles.h.
//
// The filters are scaled to whole numbers, so the result is 4 or 576 times the true accumulator, modulo 2^32. As 576 is
// 9 * 64 and 9 has an inverse modulo 2^32, that gives the accumulator exactly, if 4 or 64 times it fits in int32.
namespace ridge::simd {

struct IntegerGeometry {
  int side;  // in outputs
  ImageShape in;
  ImageShape out;
  Window window;

  Index points() const { return Index{side + 2} * (side + 2); }
  Index down() const { return divide_up(out.height, side); }
  Index across() const { return divide_up(out.width, side); }
  Index patches() const { return out.batch * down() * across(); }
};

// Writes the transformed tiles as [point, patch, channel], with `point_step` values from a point to the next. `padding`
// is a pixel filled with the input's zero point.
void transform_integer_inputs(const IntegerGeometry& geometry, Range patches, const Buffer& input,
                              const std::int8_t* padding, std::int16_t* transformed, Index point_step);

// Reads the GEMMs' outputs for one panel, as [patch, point, two vectors].
void transform_integer_outputs(const IntegerGeometry& geometry, Range patches, const std::int32_t* gemm_outputs,
                               const Panel& panel, const Outputs& outputs);

}  // namespace ridge::simd
