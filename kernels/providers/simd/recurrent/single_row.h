#pragma once

#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// As multiply_tiles, for a pass of one row, with one whole segment and no addend or activation. The microkernel reads a
// single row's weights in several streams, which suits memory. From the cache, one stream is a third quicker.
// `backwards` is the order of the panels, which does not change the result.
void multiply_single_row(const TilePass& pass, bool backwards);

}  // namespace ridge::simd
