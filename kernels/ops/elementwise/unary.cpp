#include "kernels/ops/elementwise/unary.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "support/error.h"

namespace ridge {

Shape Unary::output_shape(Shapes inputs) const {
  if (!std::isfinite(a)) fail("'{}' is not a function", attributes());
  return only_input(inputs);
}

std::string Unary::attributes() const {
  constexpr std::array kFormats = {"abs",  "sqrt",      "reciprocal", "power({})", "log",  "erf",
                                   "gelu", "gelu_tanh", "elu({})",    "softplus",  "mish", "floor",
                                   "ceil", "round",     "sign",       "sin",       "cos"};
  return fmt::format(fmt::runtime(kFormats.at(kind)), a);
}

DataType Unary::output_type(Types inputs) const {
  return kind == abs || kind == sign ? common_number_type(inputs) : real_type(inputs);
}

std::optional<Term> Unary::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  if (is_integral(x.type())) return std::nullopt;
  switch (kind) {
    case abs: return combine(Binary{Binary::max}, x, x * -1);
    case sqrt: return apply(power, x, 0.5F);
    case reciprocal: return apply(power, x, -1);
    case gelu: return x * (apply(erf, x * (1 / std::numbers::sqrt2_v<float>)) + 1) * 0.5F;
    case gelu_tanh: {
      const Term cubic = x * (x * x * 0.044715F + 1);
      return x * (apply(Activation::tanh, cubic * std::sqrt(2 / std::numbers::pi_v<float>)) + 1) * 0.5F;
    }
    case elu: {
      const Term below = (apply(Activation::exp, negative_part(x)) + -1) * a;
      return positive_part(x) + below;
    }
    case softplus: {  // written so that exp cannot overflow
      const Term small = apply(log, apply(Activation::exp, apply(abs, x) * -1) + 1);
      return positive_part(x) + small;
    }
    case mish: return x * apply(Activation::tanh, apply(softplus, x));
    default: return std::nullopt;
  }
}

}  // namespace ridge
