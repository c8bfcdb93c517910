#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graphs/ir/builder.h"

// Recurrent layers as file formats have them: in one direction or both, and with operands that may be missing.
// Invalid shapes throw InputError.
namespace ridge {

// The weights, biases and peepholes may have any shape with the right number of values. They go gate by gate, in the
// order that Recurrent has: input, output, forget and cell in an LSTM, and update, reset and candidate in a GRU.
struct RecurrentDirection {
  Recurrent op;
  ValueId input_weights = 0;         // [gates * hidden, features]
  ValueId state_weights = 0;         // [gates * hidden, hidden]
  std::optional<ValueId> biases;     // [2, gates * hidden]: the input's and then the state's. Zeros if missing
  std::optional<ValueId> peepholes;  // [3, hidden]: of the input, output and forget gates
  // Each is [batch, hidden], and zeros if missing. A constant that was made for another batch is repeated or cut.
  std::optional<ValueId> first_hidden;
  std::optional<ValueId> first_cell;
};

struct RecurrentOutputs {
  ValueId sequence = 0;              // [steps, batch, directions * hidden]
  ValueId last_hidden = 0;           // [directions, batch, hidden]
  std::optional<ValueId> last_cell;  // the same, of an LSTM
};

// x is [steps, batch, features]. The directions are of one kind.
RecurrentOutputs recurrent_layer(Builder& builder, ValueId x, Index hidden,
                                 std::span<const RecurrentDirection> directions);

// For putting a file's directions and gates in order. Both take their constants as flat lists of real numbers and give
// vectors, which are read on demand. What is made from a placeholder is one too.
std::vector<Constant> split_evenly(const Constant& whole, Index count);
Constant end_to_end(const std::vector<Constant>& pieces);

}  // namespace ridge
