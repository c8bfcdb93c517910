#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "support/numeric/tensor.h"

namespace ridge {

// The positions [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool contains(Index position) const { return position >= begin && position < end; }
  // Piece `index` of `count` nearly equal ones.
  Range piece(Index index, Index count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
};

// How a convolution or a pooling slides along one axis. Padding is always explicit.
struct Slide {
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_before = 0;
  Index pad_after = 0;

  bool operator==(const Slide&) const = default;

  // The input positions from the first tap to the last.
  Index span() const { return (kernel - 1) * dilation + 1; }
  // Where a tap of an output lies in the input. It is outside for padding.
  Index source(Index output, Index tap = 0) const { return output * stride - pad_before + tap * dilation; }
  // The taps of an output that lie in `positions` of the input.
  Range taps_within(Index output, Range positions) const {
    const auto taps_before = [&](Index position) {
      const Index distance = std::max(position - source(output), Index{0});
      return std::min(dilation == 1 ? distance : divide_up(distance, dilation), kernel);
    };
    return {taps_before(positions.begin), taps_before(positions.end)};
  }

  // These throw InputError for a slide that makes no sense or does not fit the input.
  void check() const;
  Index output_size(Index input) const;
  // The positions at the end of the padded input that the last window does not reach.
  Index unused_positions(Index input) const;
  // "Same" padding, for ceil(input / stride) outputs. If its total is odd, `odd_after` says which end gets more.
  Slide padded_same(Index input, bool odd_after = true) const;
  // Ceil mode: pads further, so that a last, partial window counts, unless it would lie wholly in padding.
  Slide padded_to_ceiling(Index input) const;
};

// Down the height, then across the width.
using Window = std::array<Slide, 2>;

inline Window square_window(Index kernel, Index stride = 1, Index pad = 0) {
  const Slide slide{kernel, stride, 1, pad, pad};
  return {slide, slide};
}

inline bool is_padded(const Window& window) {
  return std::ranges::any_of(window, [](const Slide& slide) { return slide.pad_before + slide.pad_after > 0; });
}

std::string window_text(const Window& window);

}  // namespace ridge
