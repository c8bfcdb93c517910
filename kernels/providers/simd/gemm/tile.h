#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/lookahead.h"
#include "kernels/ops/ops.h"
#include "kernels/providers/simd/common/lanes.h"

// The f32 microkernel of GEMM and convolution. It computes one register tile: a block of the output, a few rows by a
// few vectors of columns, whose accumulators stay in registers. (Winograd's tiles are always called patches or
// transformed tiles, so a plain "tile" is a register tile.)
//
// A row is an output pixel, a column is an output channel, and the depth is GEMM's K. A row's dot product runs over
// segments of the input, each a run of adjacent floats, so a convolution reads its windows where they lie and needs no
// im2col buffer. GEMM is the case of one segment. Templates and instruction sets end here: callers are plain code.
namespace ridge::simd {

// Twelve accumulators, the vectors of weights and one broadcast input fill AVX2's sixteen registers.
struct TileShape {
  int rows;
  int vectors;
};
inline constexpr TileShape kTallTile = {6, 2};
inline constexpr TileShape kWideTile = {4, 3};
inline constexpr TileShape kLargeTile = {6, 4};   // for 32 registers
inline constexpr int kTileRows = kTallTile.rows;  // the most rows in any tile
inline constexpr Index kMaxSegments = 1024;       // for one tile in one pass; a depth of no more ensures it

// The rows of one register tile, which are consecutive output pixels.
struct Tile {
  std::array<Index, kTileRows> origins;  // where each window starts in the input; it may start in padding
  Index first_row;
  std::int32_t rows;
  std::int32_t pattern;  // tiles that meet the padding in the same way share their segments
};

// A part of the window that is contiguous in the input, such as one kernel row of a channels-last image.
struct Segment {
  Index offset;  // from a row's origin
  std::int32_t length;
  std::int32_t first_weight;  // the row of the panel that goes with its first float
  std::uint32_t live_rows;    // a bit for each row that has this segment inside the input; the rest read zeros
};

// A panel is a strip of the weight matrix, as in BLIS: as many output channels as a tile is wide, through the whole
// depth. Its weights are packed row by row in the order that the microkernel reads them, zero-padded to whole vectors.
struct Panel {
  Index input_offset;   // the first input channel of its group
  Index column;         // its first output channel
  Index packed_column;  // the same, counting the padding of the panels before it
  Index width;
};

// One call of the microkernel's loops: some tiles times some panels, over one slice of the depth.
struct TilePass {
  std::span<const Tile> tiles;  // consecutive, with the taller ones first
  std::span<const Panel> panels;
  std::span<const std::span<const Segment>> segments;  // by pattern
  const float* input;
  const float* zeros;    // as many as the depth and a pixel's channels
  const float* weights;  // the panels, one after another
  Index depth;           // the rows of each panel
  const float* bias;     // by packed column
  const float* addend;   // a residual, or earlier slices' partial results; null for none
  Index addend_stride;
  float* output;
  Index output_stride;
  Activation activation;
  ByteSpan next_weights;  // to prefetch
};

// The tile shapes that fit in the registers of the instruction set in use.
std::vector<TileShape> tile_shapes();

// The one of them that suits a group's vectors of columns, and this depth.
TileShape usual_tile(Index vectors, Index depth);

void multiply_tiles(const TilePass& pass);

}  // namespace ridge::simd
