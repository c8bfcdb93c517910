#include "kernels/ops/movement/pad.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/types/window.h"
#include "support/error.h"

namespace ridge {

Shape Pad::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  if (before.size() != output.size() || after.size() != output.size()) {
    fail("its padding does not match its input of {}", shape_text(output));
  }
  for (std::size_t axis = 0; axis < output.size(); ++axis) {
    const Range allowed{0, kMaxElements};
    if (!allowed.contains(before[axis]) || !allowed.contains(after[axis])) fail("its padding is negative or too large");
    output[axis] += before[axis] + after[axis];
  }
  return output;
}

std::string Pad::attributes() const {
  return fmt::format("before={} after={} value={}", fmt::join(before, ","), fmt::join(after, ","), value);
}

DataType Pad::output_type(Types inputs) { return common_type(inputs); }

}  // namespace ridge
