#pragma once

#include <optional>
#include <vector>

#include "kernels/ops/ops.h"

namespace ridge::simd {

// Where a patch lies along one axis.
struct PatchSpan {
  Index first_input;  // negative in the padding
  Range inside;       // the points whose inputs are in the image
  Index first_output;
  Index outputs;  // fewer than usual at the far edge
};

struct WinogradAxis {
  int points;  // 1 along an axis of one tap
  int taps;
  Index dilation;
  std::vector<PatchSpan> spans;

  int outputs() const { return points - taps + 1; }
};

struct Patch {
  Index item;
  const PatchSpan& down;
  const PatchSpan& across;
};

// A convolution cut into patches: the overlapping pieces of the input that Winograd's algorithm transforms. The
// literature calls them tiles, a word that here also means the microkernel's register tile.
//
// A strided convolution is first made into one of stride 1 with a smaller window, by moving the phases of its stride
// into the channels (space-to-depth): a 7x7 window at stride 2 over 3 channels is a 4x4 window over 12. `input` is then
// that gathered image.
struct WinogradGeometry {
  // Empty unless the window is larger than a pixel, and smaller than the patch.
  static std::optional<WinogradGeometry> of(const Conv& conv, const ImageShape& image, std::array<int, 2> points);

  Index points() const { return Index{axes[0].points} * axes[1].points; }
  Index patches() const { return input.batch * std::ssize(axes[0].spans) * std::ssize(axes[1].spans); }
  Patch patch(Index index) const {
    const Index row = index / std::ssize(axes[1].spans);
    const Index rows = std::ssize(axes[0].spans);
    return {row / rows, axes[0].spans[row % rows], axes[1].spans[index % std::ssize(axes[1].spans)]};
  }

  std::array<WinogradAxis, 2> axes;
  ImageShape input;
  ImageShape output;
  Index groups;
  bool gathers_phases;
};

}  // namespace ridge::simd
