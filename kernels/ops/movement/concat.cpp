#include "kernels/ops/movement/concat.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Concat::output_shape(Shapes inputs) const {
  if (inputs.empty()) fail("it has no input");
  check_axis(axis, inputs[0]);
  Shape output = inputs[0];
  for (const Shape& input : inputs.subspan(1)) {
    Shape expected = inputs[0];
    if (input.size() == expected.size()) expected[axis] = input[axis];
    if (input != expected) fail("its inputs of {} and {} do not match", shape_text(inputs[0]), shape_text(input));
    output[axis] += input[axis];
  }
  return output;
}

std::string Concat::attributes() const { return fmt::format("axis={}", axis); }

DataType Concat::output_type(Types inputs) { return common_type(inputs); }

}  // namespace ridge
