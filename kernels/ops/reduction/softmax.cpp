#include "kernels/ops/reduction/softmax.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/reduce.h"

namespace ridge {

Shape Softmax::output_shape(Shapes inputs) const {
  check_axis(axis, only_input(inputs));
  return inputs[0];
}

std::string Softmax::attributes() const { return fmt::format("axis={}", axis); }

std::optional<Term> Softmax::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  const Term exponentials = apply(Activation::exp, x - x.apply(Reduce{Reduce::max, {axis, axis + 1}}));
  return exponentials / exponentials.apply(Reduce{Reduce::sum, {axis, axis + 1}});
}

}  // namespace ridge
