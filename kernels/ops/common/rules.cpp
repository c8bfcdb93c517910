#include "kernels/ops/common/rules.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace ridge {

void check_input_count(Shapes inputs, std::size_t least, std::size_t most) {
  if (inputs.size() >= least && inputs.size() <= most) return;
  fail("it takes {} inputs, not {}", least == most ? std::to_string(least) : fmt::format("{} to {}", least, most),
       inputs.size());
}

void check_axis(Index axis, const Shape& shape) {
  if (axis < 0 || axis >= std::ssize(shape)) fail("its input of {} has no axis {}", shape_text(shape), axis);
}

void check_groups(Index groups, Index channels) {
  if (groups < 1 || channels % groups != 0) fail("{} channels do not divide into {} groups", channels, groups);
}

void check_epsilon(float epsilon) {
  if (!std::isfinite(epsilon) || epsilon < 0) fail("its epsilon is {}", epsilon);
}

const Shape& only_input(Shapes inputs) {
  if (inputs.size() != 1) fail("it takes one input, not {}", inputs.size());
  return inputs[0];
}

ImageShape only_image(Shapes inputs) {
  const Shape& input = only_input(inputs);
  if (input.size() != 4) fail("it needs batch, channels, height and width, and its input is {}", shape_text(input));
  return ImageShape(input);
}

Shape broadcast_shape(Shapes inputs) {
  const auto fits = [](Index left, Index right) { return left == right || left == 1 || right == 1; };
  Shape output = inputs[0];
  for (const Shape& input : inputs.subspan(1)) {
    if (!std::ranges::equal(output, input, fits)) {
      fail("its inputs of {} and {} do not match", shape_text(output), shape_text(input));
    }
    for (std::size_t axis = 0; axis < output.size(); ++axis) output[axis] = std::max(output[axis], input[axis]);
  }
  return output;
}

const Shape& broadcast_to_first(Shapes inputs) {
  const Shape whole = broadcast_shape(inputs);
  if (whole != inputs[0]) fail("its inputs of {} and {} do not match", shape_text(inputs[0]), shape_text(whole));
  return inputs[0];
}

DataType common_type(Types inputs) {
  for (const DataType type : inputs) {
    if (type != inputs[0])
      fail("its inputs are {} and {}, and must have one type", type_name(inputs[0]), type_name(type));
  }
  return inputs[0];
}

DataType common_number_type(Types inputs) {
  if (common_type(inputs) == DataType::boolean) fail("it is not supported on booleans");
  return inputs[0];
}

DataType real_type(Types inputs) {
  const auto integral = std::ranges::find_if(inputs, is_integral);
  if (integral != inputs.end())
    fail("it is not supported on integers or booleans, and has an input of {}", type_name(*integral));
  return DataType::f32;
}

}  // namespace ridge
