#include "kernels/ops/elementwise/modulo.h"

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"

namespace ridge {

Shape Modulo::output_shape(Shapes inputs) {
  check_input_count(inputs, 2, 2);
  return broadcast_shape(inputs);
}

std::string Modulo::attributes() const { return truncated ? "truncated" : "floored"; }

DataType Modulo::output_type(Types inputs) { return common_number_type(inputs); }

// Unlike a kernel, this rounds the quotient, and so is wrong where that needs more digits than an f32 has.
std::optional<Term> Modulo::decompose(Terms inputs) const {
  if (is_integral(inputs[0].type())) return std::nullopt;
  const Term quotient = inputs[0] / inputs[1];
  Term whole = apply(Unary::floor, truncated ? apply(Unary::abs, quotient) : quotient);
  if (truncated) whole = whole * apply(Unary::sign, quotient);
  return inputs[0] - whole * inputs[1];
}

}  // namespace ridge
