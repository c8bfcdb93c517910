// ONNX's LSTM, GRU and RNN.
#include "graphs/ir/recurrent.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "models/formats/onnx/node.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::onnx_format {
namespace {

// The activations that a node names, if it does. Only those that have an alpha or a beta take one from its lists.
std::vector<Activation> named_activations(const NodeReader& node) {
  const std::array lists = {node.setting("activation_alpha", node.input_count()).reals(),
                            node.setting("activation_beta", node.input_count()).reals()};
  std::array<std::size_t, 2> taken = {};
  const auto next = [&](std::size_t list, float fallback) {
    return taken[list] < lists[list].size() ? static_cast<float>(lists[list][taken[list]++]) : fallback;
  };
  const auto activation = [&](std::string_view name) -> Activation {
    const std::string kind = lower_case(name);
    if (kind == "sigmoid") return {Activation::sigmoid};
    if (kind == "tanh") return {Activation::tanh};
    if (kind == "relu") return Activation::relu();
    if (kind == "leakyrelu") return {Activation::leaky, next(0, 0.01F)};
    if (kind == "hardsigmoid") return {Activation::hard_sigmoid, next(0, 0.2F), next(1, 0.5F)};
    if (kind == "affine" && next(0, 0) == 1 && next(1, 0) == 0) return {};
    fail("its activation '{}' is not supported", printable(name));
  };
  const Attribute* names = node.attribute("activations");
  if (names == nullptr) return {};
  std::vector<Activation> activations;
  activations.reserve(names->texts.size());
  for (const std::string& name : names->texts) activations.push_back(activation(name));
  return activations;
}

// One for each direction.
std::vector<Recurrent> read_directions(const NodeReader& node, Recurrent::Kind kind) {
  const std::string direction = node.text("direction", "forward");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional") {
    fail("its direction '{}' is not supported", printable(direction));
  }
  Recurrent op{.kind = kind, .clip = node.real("clip", Activation::kUnbounded)};
  if (kind == Recurrent::gru) op.resets_after_product = node.flag("linear_before_reset");
  if (kind == Recurrent::lstm) op.couples_gates = node.flag("input_forget");
  std::vector ops(direction == "bidirectional" ? 2 : 1, op);
  ops.back().reverse = direction != "forward";

  const std::vector<Activation> named = named_activations(node);
  if (named.empty()) return ops;
  const Index count = kind == Recurrent::rnn ? 1 : (kind == Recurrent::gru ? 2 : 3);
  if (std::ssize(named) < count * std::ssize(ops)) fail("it names too few activations");
  for (Index i = 0; i < std::ssize(ops); ++i) {
    std::copy_n(named.begin() + i * count, count, ops[i].activations.begin() + (kind == Recurrent::rnn ? 1 : 0));
  }
  return ops;
}

void check_full_lengths(const NodeReader& node, Index steps) {
  constexpr std::size_t kLengths = 4;
  if (!node.has_input(kLengths)) return;
  const auto is_full = [&](Index length) { return length == steps; };
  if (!node.if_constant(kLengths) || !std::ranges::all_of(node.literal(kLengths).integers(), is_full)) {
    fail("its sequence_lens must be constant, and each the full {} steps", steps);
  }
}

Symbols read_recurrent(const NodeReader& node, Recurrent::Kind kind) {
  Builder& builder = node.builder;
  node.ignore({"output_sequence"});  // the names of the outputs say as much
  const bool batch_first = node.flag("layout");
  const auto swap_layout = [&](ValueId x) { return batch_first ? transpose(builder, x, {1, 0, 2}) : x; };
  if (node.rank() != 3 || node.rank(2) != 3) fail("its input and its weights must have three axes");
  const ValueId x = swap_layout(node.input());
  const Shape input = builder.shape(x);
  check_full_lengths(node, input[0]);
  const Index hidden = node.integer("hidden_size", node.shape(2)[2]);

  const std::vector<Recurrent> ops = read_directions(node, kind);
  const Index count = std::ssize(ops);
  std::vector<RecurrentDirection> directions;
  for (Index i = 0; i < count; ++i) {
    const auto part = [&](std::size_t index, bool is_state = false) {
      const ValueId all = is_state ? swap_layout(node.input(index)) : node.input(index);
      const Shape shape = builder.shape(all);
      if (shape.empty() || shape[0] != count || (is_state && shape.back() != hidden)) {
        fail("its input number {} is {}, which does not fit {} directions of {} units", index + 1,
             shape_text(node.shape(index)), count, hidden);
      }
      return slice(builder, all, 0, i, i + 1);
    };
    RecurrentDirection& direction = directions.emplace_back(RecurrentDirection{ops[i], part(1), part(2)});
    if (node.has_input(3)) direction.biases = part(3);
    if (node.has_input(5)) direction.first_hidden = part(5, true);
    if (kind == Recurrent::lstm && node.has_input(6)) direction.first_cell = part(6, true);
    if (kind == Recurrent::lstm && node.has_input(7)) direction.peepholes = part(7);
  }

  const RecurrentOutputs made = recurrent_layer(builder, x, hidden, directions);
  const ValueId sequence = builder.reshape(made.sequence, {input[0], input[1], count, hidden});
  Symbols outputs = {node.result(transpose(builder, sequence, batch_first ? Shape{1, 0, 2, 3} : Shape{0, 2, 1, 3})),
                     node.result(swap_layout(made.last_hidden))};
  if (made.last_cell) outputs.push_back(node.result(swap_layout(*made.last_cell)));
  return outputs;
}

}  // namespace

OperatorTable recurrent_operators() {
  const auto of_kind = [](Recurrent::Kind kind) -> AddNode {
    return [kind](const NodeReader& node) { return read_recurrent(node, kind); };
  };
  return {{"GRU", of_kind(Recurrent::gru)}, {"LSTM", of_kind(Recurrent::lstm)}, {"RNN", of_kind(Recurrent::rnn)}};
}

}  // namespace ridge::onnx_format
