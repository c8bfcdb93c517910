#include "kernels/ops/movement/convert.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"

namespace ridge {

Shape Convert::output_shape(Shapes inputs) const {
  if (from != to) only_image(inputs);
  return only_input(inputs);
}

std::string Convert::attributes() const { return fmt::format("{} to {}", layout_name(from), layout_name(to)); }

DataType Convert::output_type(Types inputs) { return common_type(inputs); }

}  // namespace ridge
