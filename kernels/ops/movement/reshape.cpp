#include "kernels/ops/movement/reshape.h"

#include <algorithm>
#include <utility>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Reshape::output_shape(Shapes inputs) const {
  check_shape(shape);
  if (element_count(only_input(inputs)) != element_count(shape)) {
    fail("{} cannot be reshaped to {}", shape_text(inputs[0]), shape_text(shape));
  }
  return shape;
}

std::string Reshape::attributes() const { return shape_text(shape); }

DataType Reshape::output_type(Types inputs) { return common_type(inputs); }

Reshape Reshape::inferred(Shape shape, const Shape& input) {
  if (const auto unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    check_shape(shape);
    *unknown = std::max(element_count(input) / element_count(shape), Index{1});
  }
  return {std::move(shape)};
}

}  // namespace ridge
