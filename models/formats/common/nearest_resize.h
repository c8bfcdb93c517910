#pragma once

#include "graphs/ir/resampling.h"

// Which pixels the formats' engines take for a nearest-neighbour resize, for both their readers and their writers.
namespace ridge {

// Gives an engine's index map for an axis that it resizes from one size to another.
using NearestRule = std::function<NearestIndexMap(Index from, Index to)>;

// TensorFlow, LiteRT and ncnn multiply by the ratio of the sizes.
NearestRule nearest_by_ratio(bool align_corners = false, bool half_pixel = false);
// On int8 and uint8 tensors, with neither option, LiteRT has that ratio in fixed point.
NearestIndexMap nearest_by_fixed_point_ratio(Index from, Index to);
// Caffe2 and Caffe's forks divide by a factor.
NearestAxis scaled_by_factor(Index from, float factor);

// Whether an engine with this rule takes the same pixels as a nearest Resize.
bool matches_nearest_rule(const Resize& resize, const Shape& input, const NearestRule& rule);

}  // namespace ridge
