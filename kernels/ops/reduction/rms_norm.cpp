#include "kernels/ops/reduction/rms_norm.h"

#include <fmt/core.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/reduce.h"

namespace ridge {

Shape RmsNorm::output_shape(Shapes inputs) const {
  check_input_count(inputs, 2, 2);
  check_axis(axis, inputs[0]);
  check_epsilon(epsilon);
  return broadcast_to_first(inputs);
}

std::string RmsNorm::attributes() const { return fmt::format("axis={} epsilon={}", axis, epsilon); }

std::optional<Term> RmsNorm::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  const Term mean_square = (x * x).apply(Reduce{Reduce::mean, {axis, x.rank()}});
  return x / apply(Unary::sqrt, mean_square + epsilon) * inputs[1];
}

}  // namespace ridge
