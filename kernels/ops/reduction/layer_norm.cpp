#include "kernels/ops/reduction/layer_norm.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/normalize.h"

namespace ridge {

Shape LayerNorm::output_shape(Shapes inputs) const {
  check_input_count(inputs, 2, 3);
  check_axis(axis, inputs[0]);
  check_epsilon(epsilon);
  return broadcast_to_first(inputs);
}

std::string LayerNorm::attributes() const { return fmt::format("axis={} epsilon={}", axis, epsilon); }

std::optional<Term> LayerNorm::decompose(Terms inputs) const {
  const Term scaled = inputs[0].apply(Normalize{axis, epsilon}) * inputs[1];
  return inputs.size() > 2 ? scaled + inputs[2] : scaled;
}

}  // namespace ridge
