#include "kernels/ops/elementwise/cast.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Cast::output_shape(Shapes inputs) { return only_input(inputs); }

std::string Cast::attributes() const { return fmt::format("to={}", type_name(to)); }

DataType Cast::output_type(Types /*inputs*/) const {
  if (traits_of(to).kind == TypeTraits::quantized) fail("it has no scale for a cast to {}", type_name(to));
  return logical_type(to);
}

}  // namespace ridge
