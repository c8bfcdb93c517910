#include "graphs/ir/recurrent.h"

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "support/error.h"

// TFLite's layers on sequences. Their states are variable tensors, which are read as they are before the first run.
namespace ridge::channels_last {
namespace {

Activation recurrent_activation(const Layer& layer) {
  static const std::map<std::string, Activation> kByName = {{"", {}},
                                                            {"Relu", Activation::relu()},
                                                            {"Relu6", {Activation::clamp, 0, 6}},
                                                            {"ReluN1To1", {Activation::clamp, -1, 1}},
                                                            {"Tanh", {Activation::tanh}}};
  const std::string name = layer.settings.word("activation");
  if (!kByName.contains(name)) fail("the operator {} is not supported", name);
  return kByName.at(name);
}

// The file has one bias, where Ridge has one for the input and one for the state.
ValueId with_zero_state_bias(Builder& builder, const Constant& bias) {
  return builder.constant(end_to_end({bias, Constant::filled({bias.size()}, 0)}).reshaped({2, bias.size()}));
}

// From input `first` on it has the input's weights, the state's, the bias and the state.
RecurrentDirection rnn_direction(const Layer& layer, std::size_t first) {
  RecurrentDirection direction{.op = {.kind = Recurrent::rnn},
                               .input_weights = layer.in_file_order(first),
                               .state_weights = layer.in_file_order(first + 1),
                               .biases = with_zero_state_bias(layer.builder, layer.constant(first + 2)),
                               .first_hidden = layer.in_file_order(first + 3)};
  direction.op.activations[1] = recurrent_activation(layer);
  return direction;
}

// From input `first` on it has four weights for the input, four for the state, three peepholes, four biases, and two
// operands of a projection. The gates are input, forget, cell and output.
RecurrentDirection lstm_direction(const Layer& layer, std::size_t first, std::size_t states) {
  Builder& builder = layer.builder;
  if (layer.has(first + 15) || layer.has(first + 16)) fail("a projection is not supported");
  const Activation activation = recurrent_activation(layer);
  if (activation.kind == Activation::none) fail("it has no activation");
  const auto joined = [&](std::size_t input_gate, std::initializer_list<std::size_t> later_gates) {
    // A missing input gate is one less the forget gate, which is the sigmoid of the negated sum.
    const Constant forget = layer.constant(input_gate + 1);
    std::vector pieces = {layer.has(first) ? layer.constant(input_gate)
                                           : forget.reshaped({1, forget.size()}).scaled({-1})};
    for (const std::size_t gate : later_gates) pieces.push_back(layer.constant(input_gate + gate));
    return end_to_end(pieces);
  };
  const Constant bias = joined(first + 11, {3, 1, 2});
  const auto as_rows = [&](const Constant& all, Index rows) {
    return builder.reshape(builder.constant(all), {rows, -1});
  };
  RecurrentDirection direction{.op = {.activations = {{{Activation::sigmoid}, activation, activation}}},
                               .input_weights = as_rows(joined(first, {3, 1, 2}), bias.size()),
                               .state_weights = as_rows(joined(first + 4, {3, 1, 2}), bias.size()),
                               .biases = with_zero_state_bias(builder, bias),
                               .first_hidden = layer.in_file_order(states),
                               .first_cell = layer.in_file_order(states + 1)};
  if (layer.has(first + 9)) direction.peepholes = as_rows(joined(first + 8, {2, 1}), 3);
  return direction;
}

// A Recurrent does not clip its cell state, so that is done between layers of one step. They give the hidden state from
// the cell before its clip, which is the same where tanh has reached 1 by then, as it has at the converter's 10.
ValueId steps_between_clips(Builder& builder, ValueId x, Index hidden, RecurrentDirection direction, float clip) {
  if (direction.op.activations[2].kind != Activation::tanh || std::tanh(clip) < 1) {
    fail("its cell_clip of {} is not supported", clip);
  }
  const Index steps = builder.shape(x)[0];
  const Index weights =
      element_count(builder.shape(direction.input_weights)) + element_count(builder.shape(direction.state_weights));
  if (steps > kMaxFilledElements / weights) {
    fail("with a cell_clip, the weights of all its steps pass the limit of {}", kMaxFilledElements);
  }
  std::vector<ValueId> rows(steps);
  for (Index i = 0; i < steps; ++i) {
    const Index step = direction.op.reverse ? steps - 1 - i : i;
    const RecurrentOutputs made =
        recurrent_layer(builder, slice(builder, x, 0, step, step + 1), hidden, {&direction, 1});
    direction.first_hidden = rows[step] = made.sequence;
    direction.first_cell = builder.activate(made.last_cell.value(), {Activation::clamp, -clip, clip});
  }
  return builder.add(Concat{0}, rows);
}

// The forward direction, and then any backward one.
std::vector<Operand> run_directions(Layer& layer, std::vector<RecurrentDirection> directions) {
  Builder& builder = layer.builder;
  if (layer.rank(0) != 3) fail("it needs a batch of sequences, and its input is {}", shape_text(layer.shape(0)));
  const Shape order = layer.settings.flag("time_major") ? Shape{0, 1, 2} : Shape{1, 0, 2};
  const ValueId x = transpose(builder, layer.in_file_order(0), order);
  const float clip = layer.settings.real("cell_clip", 0);
  std::vector<ValueId> sequences;
  for (RecurrentDirection& direction : directions) {
    direction.op.reverse = !sequences.empty();
    const Index hidden = builder.shape(direction.biases.value())[1] / direction.op.gates();
    // With tanh, the cell state grows by less than 1 in a step.
    const bool stays_within =
        direction.op.activations[1].kind == Activation::tanh && static_cast<float>(builder.shape(x)[0]) <= clip;
    sequences.push_back(clip > 0 && !stays_within ? steps_between_clips(builder, x, hidden, direction, clip)
                                                  : recurrent_layer(builder, x, hidden, {&direction, 1}).sequence);
  }
  if (layer.settings.flag("merge_outputs")) sequences = {builder.add(Concat{2}, sequences)};
  std::vector<Operand> results;
  results.reserve(sequences.size());
  for (const ValueId sequence : sequences) results.push_back({transpose(builder, sequence, order)});
  return results;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"BidirectionalLstm",
       [](Layer& layer) {
         return run_directions(layer, {lstm_direction(layer, 1, 35), lstm_direction(layer, 18, 37)});
       }},
      {"BidirectionalRnn",
       [](Layer& layer) {
         return run_directions(layer, {rnn_direction(layer, 1), rnn_direction(layer, 5)});
       }},
      {"SequenceLstm", [](Layer& layer) { return run_directions(layer, {lstm_direction(layer, 1, 18)}); }},
      {"SequenceRnn", [](Layer& layer) { return run_directions(layer, {rnn_direction(layer, 1)}); }},
  };
}

}  // namespace ridge::channels_last
