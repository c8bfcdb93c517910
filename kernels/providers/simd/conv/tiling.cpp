#include "kernels/providers/simd/conv/tiling.h"

#include <map>

namespace ridge::simd {
namespace {

// For each tap, a bit for each row of a tile that has it inside the input.
using Pattern = std::vector<std::uint32_t>;

void mark_live_taps(const Window& window, const ImageShape& input, Index y, Index x, int row, Pattern& pattern) {
  const Range down = window[0].taps_within(y, {0, input.height});
  const Range across = window[1].taps_within(x, {0, input.width});
  for (Index ky = down.begin; ky < down.end; ++ky) {
    for (Index kx = across.begin; kx < across.end; ++kx) pattern[ky * window[1].kernel + kx] |= 1U << row;
  }
}

std::vector<Segment> cut_segments(const Conv& conv, const ImageShape& input, Index pixel_stride, const Pattern& pattern,
                                  Range slice) {
  const auto& [down, across] = conv.window;
  const Index channels = input.channels / conv.groups;
  std::vector<Segment> segments;
  for (Index k = slice.begin, length = 0; k < slice.end; k += length) {
    const Index tap = k / channels;
    length = std::min(channels - k % channels, slice.end - k);
    if (pattern[tap] == 0) continue;

    const Index pixel = tap / across.kernel * down.dilation * input.width + tap % across.kernel * across.dilation;
    const Segment next{pixel * pixel_stride + k % channels, static_cast<std::int32_t>(length),
                       static_cast<std::int32_t>(k - slice.begin), pattern[tap]};
    Segment* last = segments.empty() ? nullptr : &segments.back();
    if (last != nullptr && last->live_rows == next.live_rows && last->offset + last->length == next.offset &&
        last->first_weight + last->length == next.first_weight) {
      last->length += next.length;
    } else {
      segments.push_back(next);
    }
  }
  return segments;
}

}  // namespace

Tiling::Tiling(const Conv& conv, const ImageShape& input, Index pixel_stride, int tile_rows,
               std::span<const Range> depth_slices) {
  const auto& [down, across] = conv.window;
  const Index height = down.output_size(input.height);
  const Index width = across.output_size(input.width);
  const Index pixels = input.batch * height * width;

  // An even split makes 49 rows into tiles of 5 and 6, which both run at full speed; a last tile of 1 would not.
  tiles_.resize(divide_up(pixels, tile_rows));
  std::map<Pattern, std::int32_t> patterns;
  Pattern pattern;
  for (Index i = 0, next_pixel = 0; i < std::ssize(tiles_); ++i) {
    Tile& tile = tiles_[i];
    tile.first_row = next_pixel;
    tile.rows = static_cast<std::int32_t>(divide_up(pixels - next_pixel, std::ssize(tiles_) - i));
    next_pixel += tile.rows;
    pattern.assign(down.kernel * across.kernel, 0);
    for (int row = 0; row < tile.rows; ++row) {
      const Index pixel = tile.first_row + row;
      const Index x = pixel % width;
      const Index y = pixel / width % height;
      const Index item = pixel / width / height;
      tile.origins[row] = ((item * input.height + down.source(y)) * input.width + across.source(x)) * pixel_stride;
      mark_live_taps(conv.window, input, y, x, row, pattern);
    }
    tile.pattern = patterns.try_emplace(pattern, static_cast<std::int32_t>(patterns.size())).first->second;
  }

  for (const Range slice : depth_slices) {
    auto& by_pattern = segments_.emplace_back(patterns.size());
    for (const auto& [live, number] : patterns) {
      by_pattern[number] = storage_.emplace_back(cut_segments(conv, input, pixel_stride, live, slice));
    }
  }
}

}  // namespace ridge::simd
