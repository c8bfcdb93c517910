#include "kernels/ops/elementwise/binary.h"

#include <array>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "support/error.h"

namespace ridge {

Shape Binary::output_shape(Shapes inputs) const {
  if (inputs.size() != 2) fail("{} takes two inputs, not {}", attributes(), inputs.size());
  return broadcast_shape(inputs);
}

std::string Binary::attributes() const {
  constexpr std::array kNames = {"add", "subtract", "multiply", "divide", "max", "min", "prelu"};
  return kNames.at(kind);
}

DataType Binary::output_type(Types inputs) const {
  if (kind == max || kind == min) return common_type(inputs);
  return kind == prelu ? real_type(inputs) : common_number_type(inputs);
}

std::optional<Term> Binary::decompose(Terms inputs) const {
  if (kind != prelu) return std::nullopt;
  const Term below = negative_part(inputs[0]) * inputs[1];
  return positive_part(inputs[0]) + below;
}

}  // namespace ridge
