#include "kernels/ops/reduction/top_k.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

std::vector<Shape> TopK::output_shapes(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axis, output);
  if (count < 1 || count > output[axis]) fail("it cannot take {} of {} values", count, output[axis]);
  output[axis] = count;
  return {output, output};
}

std::string TopK::attributes() const {
  return fmt::format("{} axis={} count={}", largest ? "largest" : "smallest", axis, count);
}

std::vector<DataType> TopK::output_types(Types inputs) { return {inputs[0], DataType::i64}; }

}  // namespace ridge
