#include "kernels/ops/movement/scatter.h"

#include <array>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Scatter::output_shape(Shapes inputs) {
  check_input_count(inputs, 3, 3);
  check_axis(0, inputs[0]);
  if (inputs[1].size() != 1) fail("its indices of {} are not a vector", shape_text(inputs[1]));
  Shape updates = inputs[0];
  updates[0] = inputs[1][0];
  if (inputs[2] != updates) fail("its updates are {}, and must be {}", shape_text(inputs[2]), shape_text(updates));
  return inputs[0];
}

std::string Scatter::attributes() const {
  constexpr std::array kNames = {"replace", "add", "multiply", "max", "min"};
  return kNames.at(kind);
}

DataType Scatter::output_type(Types inputs) {
  if (inputs[1] != DataType::i64) fail("its indices are {}, and not i64", type_name(inputs[1]));
  return common_type(std::array{inputs[0], inputs[2]});
}

}  // namespace ridge
