#include "kernels/ops/movement/transpose.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Transpose::output_shape(Shapes inputs) const {
  const Shape& input = only_input(inputs);
  Shape output(input.size());
  std::iota(output.begin(), output.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), output.begin(), output.end())) {
    fail("{} does not fit its input of {}", attributes(), shape_text(input));
  }
  std::ranges::transform(order, output.begin(), [&](Index axis) { return input[axis]; });
  return output;
}

std::string Transpose::attributes() const { return fmt::format("order={}", fmt::join(order, ",")); }

DataType Transpose::output_type(Types inputs) { return common_type(inputs); }

// One of over five axes moves each group of adjacent axes to its place in turn. The batch stays in front if it was.
std::optional<Term> Transpose::decompose(Terms inputs) const {
  if (order.size() <= 5) return std::nullopt;
  Term y = inputs[0];
  Shape axes = natural_order(y.rank());
  Shape sizes = y.shape();
  for (Index i = 0; i < std::ssize(order); ++i) {
    const Index begin = std::ranges::find(axes, order[i]) - axes.begin();
    if (begin == i) continue;
    const Index end = std::mismatch(axes.begin() + begin, axes.end(), order.begin() + i).first - axes.begin();
    const auto count = [&](Index from, Index to) { return element_count(std::span(sizes).subspan(from, to - from)); };
    y = transpose(reshape_around(y, sizes, {i, end}, {count(i, begin), count(begin, end)}), {0, 1, 3, 2, 4});
    for (Shape* list : {&axes, &sizes}) std::rotate(list->begin() + i, list->begin() + begin, list->begin() + end);
  }
  return reshape(y, sizes);
}

}  // namespace ridge
