#include "kernels/ops/movement/slice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/gather.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Slice::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axis, output);
  const Range all{0, output[axis]};
  if (count < 1 || count > all.end || std::abs(step) > kMaxElements || !all.contains(begin) ||
      !all.contains(begin + (count - 1) * step)) {
    fail("the slice {} does not fit its input of {}", attributes(), shape_text(output));
  }
  output[axis] = count;
  return output;
}

std::string Slice::attributes() const {
  return fmt::format("axis={} begin={} count={} step={}", axis, begin, count, step);
}

DataType Slice::output_type(Types inputs) { return common_type(inputs); }

// One with a step becomes a slice of whole steps, or else one slice for each position.
std::optional<Term> Slice::decompose(Terms inputs) const {
  if (step == 1) return std::nullopt;
  const Term& x = inputs[0];
  const Index offset = std::max(begin + count * step - x.shape()[axis], Index{0});
  if (step < 0 || offset > begin) {
    Shape positions(count);
    for (Index i = 0; i < count; ++i) positions[i] = begin + i * step;
    return Gather{axis}.decompose({x, x.constant(Constant::indices(positions))});
  }
  const Index first = begin - offset;
  Shape result = x.shape();
  result[axis] = count;
  const Term whole_steps = slice(x, axis, {first, first + count * step});
  return reshape(reshape_around(whole_steps, result, {axis + 1, axis + 1}, {step}).apply(Slice{2, offset}), result);
}

}  // namespace ridge
