#include "kernels/ops/matrix/recurrent.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/matrix/gemm.h"
#include "kernels/ops/matrix/matmul.h"
#include "support/error.h"

namespace ridge {
namespace {

constexpr Index kMaxUnrolledSteps = 20'000;

Term as_right_operand(const Term& weights) { return with_rank(transpose(weights, {1, 0}), 3); }

// The inputs of all the steps times their weights, as [steps, batch, gates * hidden].
Term project_steps(const Term& x, const Term& weights) {
  const Shape shape = x.shape();
  if (weights.if_constant()) return x.apply(Gemm{weights.shape()[0]}, weights);
  const Term rows = reshape(x, {1, -1, shape[2]});
  return reshape(rows.apply(MatMul(), as_right_operand(weights)), {shape[0], shape[1], -1});
}

// Takes the state from step to step. It multiplies with a MatMul, as a Gemm would have its own weights at each step.
class RecurrentCell {
 public:
  RecurrentCell(const Recurrent& op, Terms inputs)
      : op_(op), size_(inputs[2].shape()[1]), state_bias_(with_rank(slice(inputs[3], 0, {1, 2}), 3)) {
    const Term weights = as_right_operand(inputs[2]);
    weights_ = {weights};
    if (op.kind == Recurrent::gru && !op.resets_after_product) weights_ = {part(weights, 0, 2), part(weights, 2)};
    for (Index i = 0; i < op.states(); ++i) state_.push_back(slice(inputs[4], 0, {i, i + 1}));
    for (Index i = 0; inputs.size() > 5 && i < 3; ++i)
      peepholes_.push_back(with_rank(slice(inputs[5], 0, {i, i + 1}), 3));
  }

  // Unless the reset gate multiplies it, the state's bias can be added to the input's.
  bool keeps_bias_apart() const { return op_.kind == Recurrent::gru && op_.resets_after_product; }
  const Term& state_bias() const { return state_bias_; }
  // The hidden state, and then an LSTM's cell state.
  Terms state() const { return state_; }

  void advance(const Term& projected) {
    const Term products = state_[0].apply(MatMul(), weights_[0]);
    switch (op_.kind) {
      case Recurrent::rnn: state_ = {candidate(projected + products)}; break;
      case Recurrent::gru: advance_gru(projected, keeps_bias_apart() ? products + state_bias_ : products); break;
      case Recurrent::lstm: advance_lstm(projected + products); break;
    }
  }

 private:
  Term part(const Term& x, Index first_gate, Index gates = 1) const {
    return slice(x, 2, {first_gate * size_, (first_gate + gates) * size_});
  }

  static Term activated(const Term& x, const Activation& activation) {
    return activation.kind == Activation::none ? x : x.apply(activation);
  }
  Term clipped(const Term& x) const {
    return std::isinf(op_.clip) ? x : apply(Activation::clamp, x, -op_.clip, op_.clip);
  }
  Term gate(const Term& x) const { return activated(clipped(x), op_.activations[0]); }
  Term candidate(const Term& x) const { return activated(clipped(x), op_.activations[1]); }

  void advance_gru(const Term& projected, const Term& products) {
    const Term gates = gate(part(projected, 0, 2) + part(products, 0, 2));
    const Term reset = part(gates, 1);
    const Term remembered =
        op_.resets_after_product ? reset * part(products, 2) : (reset * state_[0]).apply(MatMul(), weights_[1]);
    const Term fresh = candidate(part(projected, 2) + remembered);
    state_ = {fresh + part(gates, 0) * (state_[0] - fresh)};
  }

  void advance_lstm(const Term& sums) {
    const auto gate_at = [&](Index index, const Term& cell) {
      return gate(peepholes_.empty() ? part(sums, index) : part(sums, index) + peepholes_[index] * cell);
    };
    const Term& before = state_[1];
    const Term input = gate_at(0, before);
    const Term fresh = candidate(part(sums, 3));
    const Term cell =
        op_.couples_gates ? before + input * (fresh - before) : gate_at(2, before) * before + input * fresh;
    state_ = {gate_at(1, cell) * activated(cell, op_.activations[2]), cell};
  }

  const Recurrent& op_;
  Index size_;
  Term state_bias_;
  std::vector<Term> weights_;  // of all the gates, but a GRU that resets before the product has its candidate's apart
  std::vector<Term> state_;
  std::vector<Term> peepholes_;
};

}  // namespace

Shape Recurrent::output_shape(Shapes inputs) const {
  check_input_count(inputs, 5, kind == lstm ? 6 : 5);
  const Shape& x = inputs[0];
  if (x.size() != 3) fail("it needs steps, batch and features, and its input is {}", shape_text(x));
  if (inputs[2].size() != 2) fail("its weights of {} are not a matrix", shape_text(inputs[2]));
  const Index hidden = inputs[2][1];
  const Index columns = gates() * hidden;
  const std::vector<Shape> wanted = {
      x, {columns, x[2]}, {columns, hidden}, {2, columns}, {states(), x[1], hidden}, {3, hidden}};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == wanted[i]) continue;
    fail("its input number {} is {}, and must be {}", i + 1, shape_text(inputs[i]), shape_text(wanted[i]));
  }
  if (std::isnan(clip) || clip <= 0) fail("its clip is {}", clip);
  for (const Activation& activation : activations) activation.output_shape(inputs.first(1));
  return {x[0] + states() - 1, x[1], hidden};
}

std::string Recurrent::attributes() const {
  constexpr std::array kKinds = {"rnn", "gru", "lstm"};
  std::string text = fmt::format("{}{} ", kKinds.at(kind), reverse ? " reverse" : "");
  if (kind != rnn) text += activations[0].attributes() + ",";
  text += activations[1].attributes();
  if (kind == lstm) text += fmt::format(",{}", activations[2].attributes());
  if (!std::isinf(clip)) text += fmt::format(" clip={}", clip);
  if (resets_after_product) text += " resets_after_product";
  if (couples_gates) text += " couples_gates";
  return text;
}

Index Recurrent::macs(Shapes inputs, const Shape& /*output*/) {
  return inputs[0][0] * inputs[0][1] * (element_count(inputs[1]) + element_count(inputs[2]));
}

std::optional<Term> Recurrent::decompose(Terms inputs) const {
  const Index steps = inputs[0].shape()[0];
  if (steps > kMaxUnrolledSteps) {
    fail<Unsupported>("a recurrent layer of {} steps passes the limit of {} for unrolling", steps, kMaxUnrolledSteps);
  }
  RecurrentCell cell(*this, inputs);
  Term bias = with_rank(slice(inputs[3], 0, {0, 1}), 3);
  if (!cell.keeps_bias_apart()) bias = bias + cell.state_bias();
  const Term projected = project_steps(inputs[0], inputs[1]) + bias;
  std::vector<Term> rows;
  for (Index i = 0; i < steps; ++i) {
    const Index step = reverse ? steps - 1 - i : i;
    cell.advance(slice(projected, 0, {step, step + 1}));
    rows.push_back(cell.state()[0]);
  }
  if (reverse) std::ranges::reverse(rows);
  if (kind == lstm) rows.push_back(cell.state()[1]);
  return concatenate(rows, 0);
}

}  // namespace ridge
