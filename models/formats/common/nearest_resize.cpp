#include "models/formats/common/nearest_resize.h"

#include <cmath>

namespace ridge {

NearestRule nearest_by_ratio(bool align_corners, bool half_pixel) {
  return [=](Index from, Index to) -> NearestIndexMap {
    const Index ends = align_corners && to > 1 ? 1 : 0;
    const float ratio = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    return [=](Index output) {
      const float position = (static_cast<float>(output) + (half_pixel ? 0.5F : 0)) * ratio;
      return align_corners ? std::round(position) : std::floor(position);
    };
  };
}

NearestIndexMap nearest_by_fixed_point_ratio(Index from, Index to) {
  constexpr int kFractionBits = 16;
  const Index ratio = (from << kFractionBits) / to + 1;
  return [ratio](Index output) { return static_cast<float>((output * ratio) >> kFractionBits); };
}

NearestAxis scaled_by_factor(Index from, float factor) {
  return {{Resize::scaled_size(from, factor), 1.0 / factor},
          [factor](Index output) { return std::floor(static_cast<float>(output) / factor); }};
}

bool matches_nearest_rule(const Resize& resize, const Shape& input, const NearestRule& rule) {
  for (const int axis : {0, 1}) {
    const Index from = input[2 + axis];
    const Index to = resize.axes[axis].size;
    const Shape positions = nearest_indices(rule(from, to), to, from);
    for (Index i = 0; i < to; ++i) {
      if (positions[i] != static_cast<Index>(resize.source(axis, i, from))) return false;
    }
  }
  return true;
}

}  // namespace ridge
