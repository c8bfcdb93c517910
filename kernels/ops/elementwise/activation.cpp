#include "kernels/ops/elementwise/activation.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "support/error.h"

namespace ridge {

Shape Activation::output_shape(Shapes inputs) const {
  if (std::isnan(a) || std::isnan(b) || (kind == clamp && a > b)) fail("'{}' is not an activation", attributes());
  return only_input(inputs);
}

std::string Activation::attributes() const {
  constexpr std::array kFormats = {
      "none",  "clamp({},{})", "leaky({})", "hard_sigmoid({},{})", "hard_swish({},{})", "sigmoid",
      "swish", "tanh",         "exp"};
  return *this == relu() ? "relu" : fmt::format(fmt::runtime(kFormats.at(kind)), a, b);
}

std::optional<Term> Activation::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  switch (kind) {
    case clamp: {
      const Term raised = std::isfinite(a) ? combine(Binary{Binary::max}, x, x.number(a)) : x;
      return std::isfinite(b) ? combine(Binary{Binary::min}, raised, x.number(b)) : raised;
    }
    case leaky: return combine(Binary{Binary::prelu}, x, x.number(a));
    case hard_sigmoid:  // as relu6(x + 3) / 6, where it is the usual one
      return a > 0 ? apply(clamp, x + b / a, 0, 1 / a) * a : apply(clamp, x * a + b, 0, 1);
    case hard_swish: return x * apply(hard_sigmoid, x, a, b);
    case swish: return x * apply(sigmoid, x);
    default: return std::nullopt;
  }
}

}  // namespace ridge
