#include "kernels/ops/elementwise/rotary.h"

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/movement/concat.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Rotary::output_shape(Shapes inputs) {
  check_input_count(inputs, 3, 3);
  Shape turning = inputs[0];
  for (const Shape& table : inputs.subspan(1)) {
    if (turning.empty() || table.size() != turning.size() || table.back() != inputs[1].back() ||
        table.back() > turning.back() || table.back() % 2 != 0) {
      fail("its cosines of {} and sines of {} do not fit pairs of features in {}", shape_text(inputs[1]),
           shape_text(inputs[2]), shape_text(inputs[0]));
    }
  }
  turning.back() = inputs[1].back();
  broadcast_to_first(std::vector{turning, inputs[1], inputs[2]});
  return inputs[0];
}

std::string Rotary::attributes() const { return interleaved ? "interleaved" : "halves"; }

std::optional<Term> Rotary::decompose(Terms inputs) const {
  const Index last = inputs[0].rank() - 1;
  const Index features = inputs[0].shape()[last];
  const Index width = inputs[1].shape()[last];
  const Term x = slice(inputs[0], last, {0, width});

  // Either way, the last axis of `pairs` has the first features in one half and the second in the other.
  const Term pairs = interleaved ? reshape(x, {last > 0 ? x.shape()[0] : 1, -1, 2}) : x;
  const Index axis = pairs.rank() - 1;
  const Index half = pairs.shape()[axis] / 2;
  const Term negated = slice(pairs, axis, {half, 2 * half}) * -1;
  const Term turned = reshape(negated.apply(Concat{axis}, slice(pairs, axis, {0, half})), x.shape());

  const Term along = x * inputs[1];
  const Term rotated = along + turned * inputs[2];
  return width == features ? rotated : rotated.apply(Concat{last}, slice(inputs[0], last, {width, features}));
}

}  // namespace ridge
