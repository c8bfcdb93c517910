#include "kernels/ops/movement/depth_to_space.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"

namespace ridge {

Shape DepthToSpace::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(block[0], input.channels);
  check_groups(block[1], input.channels / block[0]);
  return {input.batch, input.channels / block[0] / block[1], input.height * block[0], input.width * block[1]};
}

std::string DepthToSpace::attributes() const { return fmt::format("block={}", fmt::join(block, "x")); }

DataType DepthToSpace::output_type(Types inputs) { return common_type(inputs); }

std::optional<Term> DepthToSpace::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  const Term blocks = reshape(inputs[0], {shape[0], block[0], block[1], -1, shape[2], shape[3]});
  return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), output_shape({&shape, 1}));
}

}  // namespace ridge
