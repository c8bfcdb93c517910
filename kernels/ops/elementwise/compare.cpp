#include "kernels/ops/elementwise/compare.h"

#include <array>

#include "kernels/ops/common/rules.h"

namespace ridge {

Shape Compare::output_shape(Shapes inputs) {
  check_input_count(inputs, 2, 2);
  return broadcast_shape(inputs);
}

std::string Compare::attributes() const {
  constexpr std::array kNames = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"};
  return kNames.at(kind);
}

DataType Compare::output_type(Types inputs) {
  common_type(inputs);
  return DataType::boolean;
}

}  // namespace ridge
