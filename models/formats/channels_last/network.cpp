#include "models/formats/channels_last/network.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"

namespace ridge::channels_last {

Index Operand::held_axis(Index axis) const { return transposed ? Shape{0, 2, 3, 1}.at(axis) : axis; }

Shape Operand::held_order(const Shape& list) const {
  return transposed && list.size() == 4 ? Shape{list[0], list[3], list[1], list[2]} : list;
}

Shape Network::shape(const Operand& x) const {
  const Shape held = builder.shape(x.value);
  return x.transposed ? Shape{held[0], held[2], held[3], held[1]} : held;
}

ValueId Network::in_file_order(const Operand& x) { return x.transposed ? reordered(x.value, {0, 2, 3, 1}) : x.value; }

ValueId Network::transposed(const Operand& x) {
  if (x.transposed) return x.value;
  Shape raised = shape(x);
  if (raised.size() < 4) raised.insert(raised.begin(), 4 - raised.size(), 1);
  return reordered(builder.reshape(x.value, raised), {0, 3, 1, 2});
}

std::vector<Operand> Network::aligned(std::vector<Operand> operands) {
  const bool transposes = std::ranges::any_of(operands, &Operand::transposed) &&
                          std::ranges::all_of(operands, [&](const Operand& x) { return shape(x).size() <= 4; });
  for (Operand& x : operands) {
    x.value = transposes ? transposed(x) : in_file_order(x);
    x.transposed = transposes;
  }
  return operands;
}

ValueId Network::reordered(ValueId value, const Shape& order) {
  const std::pair key(value, order);
  if (!reorderings_.contains(key)) reorderings_.emplace(key, transpose(builder, value, order));
  return reorderings_.at(key);
}

}  // namespace ridge::channels_last
