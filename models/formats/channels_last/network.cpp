#include "models/formats/channels_last/network.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"

namespace ridge::channels_last {

Shape channels_last_order(Index rank) {
  Shape order = natural_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Index Operand::held_axis(Index axis) const {
  return transposed_rank > 0 ? channels_last_order(transposed_rank).at(axis) : axis;
}

Shape Operand::held_order(const Shape& list) const {
  const bool moves = transposed_rank > 0 && std::ssize(list) == transposed_rank;
  return moves ? in_order(list, channels_first_order(transposed_rank)) : list;
}

Shape Network::shape(const Operand& x) const {
  const Shape held = builder.shape(x.value);
  return x.transposed_rank > 0 ? in_order(held, channels_last_order(x.transposed_rank)) : held;
}

ValueId Network::in_file_order(const Operand& x) {
  return x.transposed_rank > 0 ? reordered(x.value, channels_last_order(x.transposed_rank)) : x.value;
}

ValueId Network::transposed(const Operand& x, Index rank) {
  if (x.transposed_rank == rank) return x.value;
  return reordered(builder.with_rank(in_file_order(x), rank), channels_first_order(rank));
}

std::vector<Operand> Network::aligned(std::vector<Operand> operands) {
  Index rank = std::ranges::max(operands, {}, &Operand::transposed_rank).transposed_rank;
  if (std::ranges::any_of(operands, [&](const Operand& x) { return std::ssize(shape(x)) > rank; })) rank = 0;
  for (Operand& x : operands) {
    x.value = rank > 0 ? transposed(x, rank) : in_file_order(x);
    x.transposed_rank = rank;
  }
  return operands;
}

ValueId Network::reordered(ValueId value, const Shape& order) {
  const std::pair key(value, order);
  if (!reorderings_.contains(key)) reorderings_.emplace(key, transpose(builder, value, order));
  return reorderings_.at(key);
}

}  // namespace ridge::channels_last
