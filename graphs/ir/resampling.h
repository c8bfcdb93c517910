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
  // For antialiasing, the factor by which the filter is stretched along each axis.
  std::vector<double> antialias_scale;  // empty for no antialiasing
};

// Resizes along any axes. `axes` has an entry for each, and one that is left alone is {its size, 1, 0}.
// The usual modes on an image become a Resize, and the others become weighted sums of Gathers.
ValueId resample(Builder& builder, ValueId x, const std::vector<Resize::Axis>& axes, const Filter& filter);

// The same for the height and the width of an image.
ValueId resize_image(Builder& builder, ValueId x, const std::array<Resize::Axis, 2>& axes, const Filter& filter);

// Engines find the nearest pixel in f32, each in its own order of operations, so they disagree where a position falls
// between two pixels. This function is one engine's arithmetic: it maps an output index to an input index, which may
// lie past an edge.
using NearestIndexMap = std::function<float(Index output)>;

struct NearestAxis {
  Resize::Axis line;          // the same map as an affine function, in exact arithmetic
  NearestIndexMap index_map;  // empty if `line` alone gives the indices
};

// The input index that each of `count` outputs reads, clamped to an input of `size`.
Shape nearest_indices(const NearestIndexMap& index_map, Index count, Index size);

// Reads exactly the indices that the maps give: with a Resize if an affine function yields them, and else with a
// Gather. `axes` are the last axes of x.
ValueId resample_nearest(Builder& builder, ValueId x, const std::vector<NearestAxis>& axes);

}  // namespace ridge
