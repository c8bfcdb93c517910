#include "kernels/ops/spatial/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/reduce.h"
#include "support/error.h"

namespace ridge {

Shape Pool::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  Shape output = {input.batch, input.channels, window[0].output_size(input.height), window[1].output_size(input.width)};
  for (const int axis : {0, 1}) {
    // Windows between the ends touch the input too, unless dilation lets one straddle it.
    const Index size = inputs[0][2 + axis];
    const Index last = output[2 + axis] - 1;
    for (Index position = 0; position <= last;
         position += window[axis].dilation > size ? 1 : std::max(last, Index{1})) {
      if (window[axis].taps_within(position, {0, size}).size() == 0) fail("a window lies wholly in padding");
    }
  }
  return output;
}

std::string Pool::attributes() const {
  std::string text = fmt::format("{} {}", kind == max ? "max" : "average", window_text(window));
  if (kind == average && count_padding) text += fmt::format(" count_padding overhang={}", fmt::join(overhang, "x"));
  return text;
}

bool Pool::divides_by_padding(const Shape& input) const {
  if (kind == max) return false;
  for (const int axis : {0, 1}) {
    const Index size = input[2 + axis];
    for (const Index position : {Index{0}, window[axis].output_size(size) - 1}) {
      if (divisor(axis, position, size) != window[axis].taps_within(position, {0, size}).size()) return true;
    }
  }
  return false;
}

bool Pool::is_global(const Shape& input) const {
  const auto covers = [](const Slide& slide, Index size) { return slide == Slide{size, slide.stride}; };
  return covers(window[0], input[2]) && covers(window[1], input[3]);
}

Index Pool::operations(Shapes /*inputs*/, const Shape& output) const {
  return element_count(output) * window[0].kernel * window[1].kernel;
}

// A global one is a Reduce. One with padding is a Pad and the same without, and for some averages a constant factor.
std::optional<Term> Pool::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  const Shape shape = x.shape();
  if (!is_padded(window)) {
    if (!is_global(shape)) return std::nullopt;
    return x.apply(Reduce{kind == max ? Reduce::max : Reduce::mean, {2, 4}});
  }
  Pool unpadded{kind, window};
  const bool pads_with_zeros = kind == average || x.is_never_negative();
  const Term padded = take_padding(x, unpadded.window, pads_with_zeros ? 0 : std::numeric_limits<float>::lowest());
  const Term pooled = padded.apply(unpadded);
  if (kind == max) return pooled;
  Tensor factors{{1, 1, pooled.shape()[2], pooled.shape()[3]}};
  for (Index row = 0; row < factors.shape[2]; ++row) {
    for (Index column = 0; column < factors.shape[3]; ++column) {
      factors.values.push_back(static_cast<float>(window[0].kernel * window[1].kernel) /
                               static_cast<float>(divisor(0, row, shape[2]) * divisor(1, column, shape[3])));
    }
  }
  if (std::ranges::all_of(factors.values, [](float factor) { return factor == 1; })) return pooled;
  return pooled * x.constant(Constant(std::move(factors)));
}

}  // namespace ridge
