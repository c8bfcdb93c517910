#include "models/formats/common/picks.h"

#include <cmath>

namespace ridge {

PickRule pick_by_ratio(bool align_corners, bool half_pixel) {
  return [=](Index from, Index to) -> Pick {
    const Index ends = align_corners && to > 1 ? 1 : 0;
    const float ratio = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    return [=](Index output) {
      const float position = (static_cast<float>(output) + (half_pixel ? 0.5F : 0)) * ratio;
      return align_corners ? std::round(position) : std::floor(position);
    };
  };
}

Pick pick_by_fixed_point_ratio(Index from, Index to) {
  constexpr int kFractionBits = 16;
  const Index ratio = (from << kFractionBits) / to + 1;
  return [ratio](Index output) { return static_cast<float>((output * ratio) >> kFractionBits); };
}

NearestAxis scaled_by_factor(Index from, float factor) {
  return {{Resize::scaled_size(from, factor), 1.0 / factor},
          [factor](Index output) { return std::floor(static_cast<float>(output) / factor); }};
}

bool picks_as(const Resize& resize, const Shape& input, const PickRule& rule) {
  for (const int axis : {0, 1}) {
    const Index from = input[2 + axis];
    const Index to = resize.axes[axis].size;
    const Shape positions = picked_positions(rule(from, to), to, from);
    for (Index i = 0; i < to; ++i) {
      if (positions[i] != static_cast<Index>(resize.source(axis, i, from))) return false;
    }
  }
  return true;
}

}  // namespace ridge
