#include "kernels/ops/reduction/group_norm.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/normalize.h"
#include "support/error.h"

namespace ridge {

Shape GroupNorm::output_shape(Shapes inputs) const {
  check_input_count(inputs, 1, 3);
  const Shape& shape = inputs[0];
  if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0) {
    fail("{} does not divide into {} groups", shape_text(shape), groups);
  }
  check_epsilon(epsilon);
  return broadcast_to_first(inputs);
}

std::string GroupNorm::attributes() const { return fmt::format("groups={} epsilon={}", groups, epsilon); }

std::optional<Term> GroupNorm::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  Term y = reshape(reshape(inputs[0], {shape[0], groups, -1}).apply(Normalize{2, epsilon}), shape);
  if (inputs.size() > 1) y = y * inputs[1];
  return inputs.size() > 2 ? y + inputs[2] : y;
}

}  // namespace ridge
