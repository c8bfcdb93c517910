#include "kernels/ops/movement/shuffle.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"

namespace ridge {

Shape Shuffle::output_shape(Shapes inputs) const {
  check_groups(groups, only_image(inputs).channels);
  return inputs[0];
}

std::string Shuffle::attributes() const { return fmt::format("groups={}", groups); }

DataType Shuffle::output_type(Types inputs) { return common_type(inputs); }

std::optional<Term> Shuffle::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  return reshape(transpose(reshape(inputs[0], {shape[0], groups, shape[1] / groups, -1}), {0, 2, 1, 3}), shape);
}

}  // namespace ridge
