#pragma once

#include <array>

#include "kernels/ops/elementwise/activation.h"

namespace ridge {

// One direction of an LSTM, a GRU or a plain recurrent layer, with the formulas and the order of gates that ONNX has.
//
//   inputs   x [steps, batch, features]
//            the input's weights [gates * hidden, features], and the state's [gates * hidden, hidden]
//            their biases [2, gates * hidden]
//            the first state [states, batch, hidden]
//            for an LSTM that has them, the peepholes [3, hidden]
//   output   [steps + states - 1, batch, hidden]: the hidden state at each of x's steps, then an LSTM's last cell state
struct Recurrent {
  static constexpr std::string_view kName = "recurrent";
  static constexpr bool kComposite = true;
  enum Kind { rnn, gru, lstm };
  Kind kind = lstm;
  bool reverse = false;  // whether it starts at the last step
  // Of the gates, of the candidate state, and of an LSTM's cell on its way out. A plain layer has only the second.
  std::array<Activation, 3> activations = {{{Activation::sigmoid}, {Activation::tanh}, {Activation::tanh}}};
  float clip = Activation::kUnbounded;  // the bound on what the first two are given
  bool resets_after_product = false;    // in a GRU: ONNX's linear_before_reset
  bool couples_gates = false;           // in an LSTM: the forget gate is one less the input gate

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static Index macs(Shapes inputs, const Shape& output);
  std::optional<Term> decompose(Terms inputs) const;

  Index gates() const { return kind == lstm ? 4 : (kind == gru ? 3 : 1); }
  Index states() const { return kind == lstm ? 2 : 1; }
};

}  // namespace ridge
