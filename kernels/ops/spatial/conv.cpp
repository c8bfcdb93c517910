#include "kernels/ops/spatial/conv.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"

namespace ridge {

Shape Conv::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(groups, input.channels);
  check_groups(groups, channels);
  return {input.batch, channels, window[0].output_size(input.height), window[1].output_size(input.width)};
}

std::string Conv::attributes() const {
  return window_text(window) + (groups > 1 ? fmt::format(" groups={}", groups) : "");
}

Shape Conv::weight_shape(const Shape& input) const {
  return {channels, input[1] / groups, window[0].kernel, window[1].kernel};
}

Index Conv::macs(Shapes inputs, const Shape& output) const {
  return element_count(output) * (inputs[0][1] / groups) * window[0].kernel * window[1].kernel;
}

// One with padding is a Pad, and the same without.
std::optional<Term> Conv::decompose(Terms inputs) const {
  if (!is_padded(window)) return std::nullopt;
  Conv unpadded = *this;
  const Term padded = take_padding(inputs[0], unpadded.window, 0);
  return padded.apply(unpadded, std::span(inputs).subspan(1));
}

}  // namespace ridge
