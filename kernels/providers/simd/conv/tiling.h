#pragma once

#include <span>
#include <vector>

#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd {

// Cuts a convolution's output pixels into register tiles, and their windows into segments.
//
// The depth runs over kernel rows, kernel columns and then a group's channels, which is the order of a channels-last
// input. So neighbouring taps join into one segment wherever they are adjacent in memory and agree about padding.
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Conv& conv, const ImageShape& input, Index pixel_stride, int tile_rows,
         std::span<const Range> depth_slices);
  // `segments_` points into `storage_`, which a move keeps and a copy would not.
  Tiling(Tiling&&) = default;
  Tiling& operator=(Tiling&&) = default;

  std::span<const Tile> tiles() const { return tiles_; }
  // The segments of one slice of the depth, by pattern.
  std::span<const std::span<const Segment>> segments(Index slice) const { return segments_[slice]; }

 private:
  std::vector<Tile> tiles_;
  std::vector<std::vector<Segment>> storage_;
  std::vector<std::vector<std::span<const Segment>>> segments_;
};

}  // namespace ridge::simd
