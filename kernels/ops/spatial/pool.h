#pragma once

#include <array>

#include "kernels/ops/common/operator.h"
#include "kernels/types/window.h"

namespace ridge {

// Global pooling is a window as large as the input.
struct Pool {
  static constexpr std::string_view kName = "pool";
  enum Kind { max, average };
  Kind kind = max;
  Window window;
  bool count_padding = false;          // whether an average divides by the padding too
  std::array<Index, 2> overhang = {};  // the end of `pad_after` that is never counted, as ceil mode adds

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index operations(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;

  // The input positions along one axis whose taps an average divides by.
  Range counted_positions(int axis, Index input_size) const {
    const Slide& slide = window[axis];
    return count_padding ? Range{-slide.pad_before, input_size + slide.pad_after - overhang[axis]}
                         : Range{0, input_size};
  }
  // The factor of an average's divisor that comes from one axis.
  Index divisor(int axis, Index output, Index input_size) const {
    return window[axis].taps_within(output, counted_positions(axis, input_size)).size();
  }
  // Whether any average really divides by padding.
  bool divides_by_padding(const Shape& input) const;
  bool is_global(const Shape& input) const;
};

}  // namespace ridge
