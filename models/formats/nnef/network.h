#pragma once

#include <map>

#include "graphs/ir/builder.h"
#include "models/formats/nnef/term.h"

namespace ridge::nnef {

// The work that reading one file may take, so that a few lines cannot expand without end.
class Budget {
 public:
  void spend(Index steps);

 private:
  Index spent_ = 0;
};

// The graph so far, and what operations need to know of its tensors.
class Network {
 public:
  // What a tensor depends on: the last of these that applies.
  enum class Origin { constants, placeholders, inputs };

  // The scales of a constant, and the axis that they run along.
  struct Scales {
    Quantization quantization;
    Index axis = 0;
  };

  Builder builder;
  Budget budget;
  Index declared_batch = 1;  // which the file's constant shapes are written for
  Index batch = 1;
  bool resized = false;  // whether inputs differ from the file's in more than the batch
  std::map<ValueId, Scales> scales;

  // Numbers and arrays of them become constants.
  ValueId tensor(const Term& term);
  Origin origin(ValueId value);
  // With the batch that the file declares, so that shapes worked out from it are like constant ones.
  Shape declared_shape(ValueId value);

  // The value of a tensor that no input affects, or a placeholder.
  Constant constant(ValueId value);
  // The same as a layer's weights, whose output channels lie along `output_axis`.
  Parameters weights(ValueId value, std::optional<Index> output_axis);

  // Charges the budget for the nodes that are new since the last call.
  void account();

 private:
  std::vector<Origin> origins_;
};

}  // namespace ridge::nnef
