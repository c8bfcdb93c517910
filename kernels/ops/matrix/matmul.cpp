#include "kernels/ops/matrix/matmul.h"

#include <algorithm>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape MatMul::output_shape(Shapes inputs) const {
  if (inputs.size() != 2) fail("a matmul takes two inputs, not {}", inputs.size());
  const Shape& left = inputs[0];
  const Shape& right = inputs[1];
  if (left.size() < 2 || left.size() != right.size() || left.back() != right[right.size() - 2] ||
      !std::equal(left.begin(), left.end() - 2, right.begin())) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  Shape output = left;
  output.back() = right.back();
  return output;
}

}  // namespace ridge
