#include "models/formats/common/group_norm.h"

#include "support/error.h"

namespace ridge {

ValueId affine_group_norm(Builder& builder, ValueId x, const GroupNorm& norm, const Constant& scale,
                          const Constant& shift) {
  const Shape shape = norm.output_shape(std::vector<Shape>{builder.shape(x)});
  const auto operand = [&](const Constant& values) {
    if (values.size() != 1 && values.size() != shape[1]) {
      fail("it has {} values, and its input of {} needs {}", values.size(), shape_text(shape), shape[1]);
    }
    Shape channels(shape.size(), 1);
    channels[1] = values.size();
    return builder.constant(values.reshaped(channels));
  };
  return builder.add(norm, {x, operand(scale), operand(shift)});
}

}  // namespace ridge
