#include "kernels/ops/elementwise/where.h"

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape Where::output_shape(Shapes inputs) {
  check_input_count(inputs, 3, 3);
  return broadcast_shape(inputs);
}

DataType Where::output_type(Types inputs) {
  if (inputs[0] != DataType::boolean) fail("its condition is {}, and not boolean", type_name(inputs[0]));
  return common_type(inputs.subspan(1));
}

}  // namespace ridge
