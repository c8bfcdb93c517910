#include "kernels/ops/movement/gather.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/concat.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Gather::output_shape(Shapes inputs) const {
  check_input_count(inputs, 2, 2);
  Shape output = inputs[0];
  check_axis(axis, output);
  if (inputs[1].size() != 1) fail("its indices of {} are not a vector", shape_text(inputs[1]));
  output[axis] = inputs[1][0];
  return output;
}

std::string Gather::attributes() const { return fmt::format("axis={}", axis); }

DataType Gather::output_type(Types inputs) {
  if (inputs[1] != DataType::i64) fail("its indices are {}, and not i64", type_name(inputs[1]));
  return inputs[0];
}

// With constant indices, it is slices and a Concat.
std::optional<Term> Gather::decompose(Terms inputs) const {
  const std::optional<Constant> indices = inputs[1].if_constant();
  if (!indices) return std::nullopt;
  std::vector<Term> pieces;
  for (const Slice& run : runs(indices->integers(), inputs[0].shape())) {
    for (Index i = 0; i < (run.step == 1 ? 1 : run.count); ++i) {
      pieces.push_back(inputs[0].apply(run.step == 1 ? run : Slice{axis, run.begin + i * run.step}));
    }
  }
  return pieces.size() == 1 ? pieces[0] : pieces[0].apply(Concat{axis}, std::span(pieces).subspan(1));
}

Index Gather::position(Index index, Index size) {
  if (index < -size || index >= size) fail("its index {} is outside an axis of {}", index, size);
  return index < 0 ? index + size : index;
}

std::vector<Slice> Gather::runs(const Shape& indices, const Shape& input) const {
  std::vector<Slice> found;
  for (const Index index : indices) {
    const Index next = position(index, input[axis]);
    if (!found.empty() && found.back().count == 1) found.back().step = next - found.back().begin;
    if (!found.empty() && next == found.back().begin + found.back().count * found.back().step) {
      ++found.back().count;
    } else {
      found.push_back({axis, next});
    }
  }
  return found;
}

}  // namespace ridge
