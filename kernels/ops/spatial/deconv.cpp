#include "kernels/ops/spatial/deconv.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Deconv::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(groups, input.channels);
  check_groups(groups, channels);
  Shape output = {input.batch, channels};
  for (const int axis : {0, 1}) {
    const Slide& slide = window[axis];
    slide.check();
    if (!Range{0, kMaxElements}.contains(extra[axis])) fail("its output padding is negative or too large");
    output.push_back(slide.source(inputs[0][2 + axis] - 1) + slide.span() - slide.pad_after + extra[axis]);
  }
  return output;
}

std::string Deconv::attributes() const {
  const std::string text = Conv{channels, window, groups}.attributes();
  return extra[0] + extra[1] > 0 ? fmt::format("{} extra={}", text, fmt::join(extra, "x")) : text;
}

Index Deconv::macs(Shapes inputs, const Shape& /*output*/) const {
  return ImageShape(inputs[0]).pixels() * element_count(weight_shape(inputs[0]));
}

// One with padding is the same without, and slices.
std::optional<Term> Deconv::decompose(Terms inputs) const {
  const auto fits = [&](int axis) { return extra[axis] <= window[axis].pad_after; };
  if (!is_padded(window) || !fits(0) || !fits(1)) return std::nullopt;
  const Shape shape = inputs[0].shape();
  const Shape wanted = output_shape({&shape, 1});
  Deconv whole{channels, window, groups};
  for (Slide& slide : whole.window) slide.pad_before = slide.pad_after = 0;
  Term y = inputs[0].apply(whole, std::span(inputs).subspan(1));
  for (const int axis : {0, 1}) {
    y = slice(y, 2 + axis, {window[axis].pad_before, window[axis].pad_before + wanted[2 + axis]});
  }
  return y;
}

}  // namespace ridge
