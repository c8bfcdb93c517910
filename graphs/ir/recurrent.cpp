#include "graphs/ir/recurrent.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge {
namespace {

// Missing weights are seeded here, in the range that training starts from. Synthesis cannot size a matrix that feeds
// itself, and with a larger one the steps would magnify each rounding.
ValueId fitted_operand(Builder& builder, ValueId operand, const Shape& shape, std::string_view what) {
  const Index count = element_count(builder.shape(operand));
  check_shape(shape);
  if (count != element_count(shape)) fail("it has {} {}, and needs {}", count, what, shape_text(shape));
  const std::optional<Constant> known = builder.graph().values[operand].constant;
  if (!known || !known->is_placeholder()) return builder.reshape(operand, shape);
  constexpr std::uint64_t kFirstSeed = std::uint64_t{1} << 32;  // clear of those of other weights
  return builder.constant(Constant::seeded(shape, kFirstSeed + operand, 1 / std::sqrt(static_cast<float>(shape[1]))));
}

// As [1, batch, hidden].
ValueId first_state(Builder& builder, std::optional<ValueId> given, Index batch, Index hidden) {
  if (!given) return builder.constant(Constant::filled({1, batch, hidden}, 0));
  const ValueId state = builder.reshape(*given, {1, -1, hidden});
  const Index items = builder.shape(state)[1];
  if (items == batch) return state;
  if (!builder.as_constant(state)) fail("its first state is for a batch of {}, and its input has {}", items, batch);
  return slice(builder, tile(builder, state, {1, divide_up(batch, items), 1}), 1, 0, batch);
}

ValueId joined_along(Builder& builder, Index axis, const std::vector<ValueId>& pieces) {
  return pieces.size() == 1 ? pieces[0] : builder.add(Concat{axis}, pieces);
}

ValueId add_direction(Builder& builder, ValueId x, Index hidden, const RecurrentDirection& direction) {
  const Shape input = builder.shape(x);
  const Index columns = direction.op.gates() * hidden;
  std::vector states = {first_state(builder, direction.first_hidden, input[1], hidden)};
  if (direction.op.kind == Recurrent::lstm)
    states.push_back(first_state(builder, direction.first_cell, input[1], hidden));
  std::vector inputs = {x, fitted_operand(builder, direction.input_weights, {columns, input[2]}, "input weights"),
                        fitted_operand(builder, direction.state_weights, {columns, hidden}, "state weights"),
                        direction.biases ? fitted_operand(builder, *direction.biases, {2, columns}, "biases")
                                         : builder.constant(Constant::filled({2, columns}, 0)),
                        joined_along(builder, 0, states)};
  if (direction.peepholes) inputs.push_back(fitted_operand(builder, *direction.peepholes, {3, hidden}, "peepholes"));
  return builder.add(direction.op, inputs);
}

}  // namespace

RecurrentOutputs recurrent_layer(Builder& builder, ValueId x, Index hidden,
                                 std::span<const RecurrentDirection> directions) {
  const Shape input = builder.shape(x);
  if (input.size() != 3) fail("it needs steps, batch and features, and its input is {}", shape_text(input));
  check_shape({input[1], hidden});
  const Index steps = input[0];
  std::vector<ValueId> sequences;
  std::vector<ValueId> hidden_states;
  std::vector<ValueId> cell_states;
  for (const RecurrentDirection& direction : directions) {
    const ValueId all = add_direction(builder, x, hidden, direction);
    const Index last = direction.op.reverse ? 0 : steps - 1;
    sequences.push_back(slice(builder, all, 0, 0, steps));
    hidden_states.push_back(slice(builder, all, 0, last, last + 1));
    if (direction.op.kind == Recurrent::lstm) cell_states.push_back(slice(builder, all, 0, steps, steps + 1));
  }
  RecurrentOutputs outputs{joined_along(builder, 2, sequences), joined_along(builder, 0, hidden_states)};
  if (!cell_states.empty()) outputs.last_cell = joined_along(builder, 0, cell_states);
  return outputs;
}

std::vector<Constant> split_evenly(const Constant& whole, Index count) {
  if (count < 1 || whole.size() % count != 0) fail("its {} weights do not divide into {} parts", whole.size(), count);
  const Index size = whole.size() / count;
  std::vector pieces(count, Constant(Shape{size}));
  for (Index i = 0; i < count && !whole.is_placeholder(); ++i) {
    pieces[i] = Constant({size}, [=](Index first, std::span<float> values) { whole.read(i * size + first, values); });
  }
  return pieces;
}

Constant end_to_end(const std::vector<Constant>& pieces) {
  Shape shape = {0};
  for (const Constant& piece : pieces) shape[0] += piece.size();
  if (std::ranges::any_of(pieces, &Constant::is_placeholder)) return Constant(shape);
  return Constant(shape, [pieces](Index first, std::span<float> values) {
    for (const Constant& piece : pieces) {
      const Index count = std::clamp(piece.size() - first, Index{0}, std::ssize(values));
      if (count > 0) piece.read(first, values.first(count));
      values = values.subspan(count);
      first = std::max(first - piece.size(), Index{0});
    }
  });
}

}  // namespace ridge
