#pragma once

#include <array>

#include "kernels/ops/common/operator.h"

namespace ridge {

// Scales the height and the width. Output position i samples the input at i * step + offset, clamped to its edges.
struct Resize {
  static constexpr std::string_view kName = "resize";
  enum Kind { nearest, linear };  // nearest rounds down
  struct Axis {
    Index size = 1;
    double step = 1;
    double offset = 0;
  };
  Kind kind = nearest;
  std::array<Axis, 2> axes;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
  double source(int axis, Index output, Index input_size) const;

  // floor(size * factor), as formats that give a factor mean it.
  static Index scaled_size(Index size, float factor);
  // The usual ways to line up `to` pixels with `from`: by their outer edges, or by the centres of the end pixels.
  static Axis half_pixel(Index from, Index to);
  static Axis align_corners(Index from, Index to);
};

}  // namespace ridge
