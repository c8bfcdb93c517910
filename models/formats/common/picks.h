#pragma once

#include "graphs/ir/resampling.h"

// Which pixels the formats' engines take for a nearest-neighbour resize, for both their readers and their writers.
namespace ridge {

// An engine's pick along an axis that it resizes to a given size.
using PickRule = std::function<Pick(Index from, Index to)>;

// TensorFlow, LiteRT and ncnn multiply by the ratio of the sizes.
PickRule pick_by_ratio(bool align_corners = false, bool half_pixel = false);
// On tensors of bytes, with neither option, LiteRT has that ratio in fixed point.
Pick pick_by_fixed_point_ratio(Index from, Index to);
// Caffe2 and Caffe's forks divide by a factor.
NearestAxis scaled_by_factor(Index from, float factor);

// Whether an engine with this rule takes the same pixels as a nearest Resize.
bool picks_as(const Resize& resize, const Shape& input, const PickRule& rule);

}  // namespace ridge
