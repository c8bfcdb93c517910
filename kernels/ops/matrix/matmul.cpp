#include "kernels/ops/matrix/matmul.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {
namespace {

Shape with_last_axes_swapped(Shape shape, bool swapped = true) {
  if (swapped && shape.size() >= 2) std::iter_swap(shape.end() - 1, shape.end() - 2);
  return shape;
}

}  // namespace

Shape MatMul::output_shape(Shapes inputs) const {
  if (inputs.size() != 2) fail("a matmul takes two inputs, not {}", inputs.size());
  const Shape left = with_last_axes_swapped(inputs[0], transposes_left);
  const Shape right = with_last_axes_swapped(inputs[1], transposes_right);
  const auto fits = [&](Index x, Index y) { return x == y || (broadcasts && (x == 1 || y == 1)); };
  if (left.size() < 2 || left.size() != right.size() || left.back() != right.end()[-2] ||
      !std::equal(left.begin(), left.end() - 2, right.begin(), fits)) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  Shape output = left;
  for (std::size_t axis = 0; axis + 2 < output.size(); ++axis) output[axis] = std::max(left[axis], right[axis]);
  output.back() = right.back();
  return output;
}

std::string MatMul::attributes() const {
  return fmt::format("{}{}{}", broadcasts ? "broadcast" : "batched", transposes_left ? " left transposed" : "",
                     transposes_right ? " right transposed" : "");
}

std::optional<Term> MatMul::decompose(Terms inputs) const {
  if (!is_composite()) return std::nullopt;
  const Shape output = output_shape(std::vector{inputs[0].shape(), inputs[1].shape()});
  const auto plain = [&](Term x, bool transposed) {
    if (transposed) x = transpose(x, with_last_axes_swapped(natural_order(x.rank())));
    for (Index axis = 0; axis + 2 < x.rank(); ++axis) {
      if (x.shape()[axis] != output[axis]) x = gather(x, axis, Shape(output[axis], 0));
    }
    return x;
  };
  const Term left = plain(inputs[0], transposes_left);
  return left.apply(MatMul(), plain(inputs[1], transposes_right));
}

}  // namespace ridge
