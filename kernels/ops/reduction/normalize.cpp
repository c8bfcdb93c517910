#include "kernels/ops/reduction/normalize.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/reduce.h"

namespace ridge {

Shape Normalize::output_shape(Shapes inputs) const {
  check_axis(axis, only_input(inputs));
  check_epsilon(epsilon);
  return inputs[0];
}

std::string Normalize::attributes() const { return fmt::format("axis={} epsilon={}", axis, epsilon); }

std::optional<Term> Normalize::decompose(Terms inputs) const {
  const Reduce mean{Reduce::mean, {axis, inputs[0].rank()}};
  const Term centred = inputs[0] - inputs[0].apply(mean);
  return centred / apply(Unary::sqrt, (centred * centred).apply(mean) + epsilon);
}

}  // namespace ridge
