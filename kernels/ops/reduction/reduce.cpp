#include "kernels/ops/reduction/reduce.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Reduce::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axes.begin, output);
  check_axis(axes.end - 1, output);
  if (axes.size() < 1) fail("it reduces no axis");
  std::fill(output.begin() + axes.begin, output.begin() + axes.end, 1);
  return output;
}

std::string Reduce::attributes() const {
  constexpr std::array kNames = {"sum", "mean", "max", "min", "product"};
  return fmt::format("{} axes={}..{}", kNames.at(kind), axes.begin, axes.end - 1);
}

DataType Reduce::output_type(Types inputs) const {
  if (kind == max || kind == min) return inputs[0];
  return kind == mean ? real_type(inputs) : common_number_type(inputs);
}

}  // namespace ridge
