#pragma once

#include <functional>

#include "graphs/ir/builder.h"

namespace ridge {

// How resampling weighs the inputs around a position.
struct Filter {
  enum Kind { nearest, linear, cubic, area };  // nearest rounds down; area averages from a position to the next
  Kind kind = linear;
  double cubic_slope = -0.75;
  bool exclude_outside = false;  // drop the taps past an edge, which otherwise repeat it
  std::vector<double> widening;  // of the filter along each axis, against aliasing; empty for none
};

// Resizes along any axes. `axes` has an entry for each, and one that is left alone is {its size, 1, 0}.
// The usual modes on an image become a Resize, and the rest gathers and sums.
ValueId resample(Builder& builder, ValueId x, const std::vector<Resize::Axis>& axes, const Filter& filter);

// The same for the height and the width of an image.
ValueId resize_image(Builder& builder, ValueId x, const std::array<Resize::Axis, 2>& axes, const Filter& filter);

// Engines find the nearest pixel in f32, each in its own order of operations, so they disagree where a position falls
// between two pixels. A pick is one engine's rule: the input position for an output, which may lie past an edge.
using Pick = std::function<float(Index output)>;

struct NearestAxis {
  Resize::Axis line;  // the same rule in exact arithmetic
  Pick pick;          // empty where that is all there is to it
};

// The input position that each of `count` outputs takes, held within an input of `size`.
Shape picked_positions(const Pick& pick, Index count, Index size);

// Takes exactly the picked positions: by a Resize where they lie on a line, and else by a Gather. `axes` are the last
// axes of x.
ValueId resample_nearest(Builder& builder, ValueId x, const std::vector<NearestAxis>& axes);

}  // namespace ridge
