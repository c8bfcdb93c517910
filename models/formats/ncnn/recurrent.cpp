#include "models/formats/ncnn/recurrent.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/recurrent.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

// From ncnn's order of gates to a Recurrent's, or back. An LSTM there has the forget gate before the output gate, and a
// GRU the reset gate before the update gate.
Constant with_gates_swapped(const Recurrent& op, const Constant& by_gate) {
  std::vector<Constant> gates = split_evenly(by_gate, op.gates());
  if (op.kind == Recurrent::lstm) std::swap(gates[1], gates[2]);
  if (op.kind == Recurrent::gru) std::swap(gates[0], gates[1]);
  return end_to_end(gates);
}

// ncnn has one bias for each gate, and a GRU then has a fourth row: the state's bias for its candidate.
Constant input_and_state_biases(const Recurrent& op, const Constant& stored, Index hidden) {
  if (op.kind != Recurrent::gru)
    return end_to_end({with_gates_swapped(op, stored), Constant::filled({stored.size()}, 0)});
  const std::vector<Constant> rows = split_evenly(stored, 4);
  return end_to_end({rows[1], rows[0], rows[2], Constant::filled({2 * hidden}, 0), rows[3]});
}

// The reverse.
Constant joined_biases(const Recurrent& op, const Constant& biases) {
  const std::vector<Constant> sides = split_evenly(biases, 2);
  Tensor sums = sides[0].tensor();
  const std::vector<float> of_state = sides[1].values();
  const Index added = op.kind == Recurrent::gru ? sides[1].size() / 3 * 2 : sides[1].size();
  for (Index i = 0; i < added; ++i) sums.values[i] += of_state[i];
  Constant joined = with_gates_swapped(op, Constant(std::move(sums)));
  if (op.kind != Recurrent::gru) return joined;
  return end_to_end({joined, split_evenly(sides[1], 3)[2]});
}

// The first states are inputs after the sequence, if there are any, and so the last states are outputs.
template <Recurrent::Kind kKind>
std::vector<ValueId> recurrent_blobs(Layer& layer) {
  enum Direction { forward, reverse, both };
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Index hidden = s.integer(0);
  const Index direction = s.integer(2);
  if (s.integer(3, hidden) != hidden) fail("a projection of its state is not supported");
  if (direction < forward || direction > both) fail("its direction {} is not supported", direction);
  if (layer.rank() > 3) fail("its input of {} is not a sequence of vectors", shape_text(layer.shape()));
  Recurrent op{.kind = kKind, .resets_after_product = kKind == Recurrent::gru};
  const auto has_states = [&](std::size_t blobs) {
    if (blobs != 1 && std::cmp_not_equal(blobs, 1 + op.states())) fail("it has {} blobs on one side", blobs);
    return blobs > 1;
  };

  const Index count = direction == both ? 2 : 1;
  std::vector<RecurrentDirection> directions;
  for (Index i = 0; i < count; ++i) {
    const auto stored = [&](std::size_t array) { return split_evenly(layer.stored.arrays[array], count)[i]; };
    const auto weights = [&](std::size_t array) { return builder.constant(with_gates_swapped(op, stored(array))); };
    const auto state = [&](std::size_t input) {
      return slice(builder, builder.reshape(layer.input(input), {layer.shape(input)[0], count, hidden}), 1, i, i + 1);
    };
    op.reverse = direction == reverse || i == 1;
    RecurrentDirection own{op, weights(0), weights(2), builder.constant(input_and_state_biases(op, stored(1), hidden))};
    if (has_states(layer.inputs.size())) own.first_hidden = state(1);
    if (layer.inputs.size() > 2) own.first_cell = state(2);
    directions.push_back(own);
  }

  const auto swap_batch = [&](ValueId x) { return transpose(builder, x, {1, 0, 2}); };
  const Shape input = layer.shape();
  const ValueId steps = swap_batch(builder.reshape(layer.input(), {input[0], -1, input.back()}));
  const RecurrentOutputs made = recurrent_layer(builder, steps, hidden, directions);
  std::vector outputs = {swap_batch(made.sequence)};
  if (!has_states(layer.output_count)) return outputs;
  outputs.push_back(swap_batch(made.last_hidden));
  if (made.last_cell) outputs.push_back(swap_batch(*made.last_cell));
  // A state that came as a vector leaves as one.
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    if (layer.shape(i).size() == 2) outputs[i] = builder.flatten(outputs[i]);
  }
  return outputs;
}

}  // namespace

bool has_recurrent_layer(const Graph& graph, const Node& node) {
  const auto& op = std::get<Recurrent>(node.op);
  const auto is_constant = [&](ValueId value) { return graph.values[value].constant.has_value(); };
  const bool is_usual = op.activations == Recurrent().activations && std::isinf(op.clip) && !op.couples_gates &&
                        (op.kind != Recurrent::gru || op.resets_after_product);
  return is_usual && node.inputs.size() == 5 && graph.shape(node.inputs[0])[1] == graph.batch() &&
         std::ranges::all_of(std::span(node.inputs).subspan(1, 3), is_constant);
}

std::vector<Constant> recurrent_arrays(const Graph& graph, const Node& node) {
  const auto& op = std::get<Recurrent>(node.op);
  const auto operand = [&](std::size_t input) {
    return Constant(graph.values[node.inputs[input]].constant.value().tensor());
  };
  return {with_gates_swapped(op, operand(1)), joined_biases(op, operand(3)), with_gates_swapped(op, operand(2))};
}

LayerTable recurrent_layers() {
  return {{"GRU", recurrent_blobs<Recurrent::gru>},
          {"LSTM", recurrent_blobs<Recurrent::lstm>},
          {"RNN", recurrent_blobs<Recurrent::rnn>}};
}

}  // namespace ridge::ncnn
