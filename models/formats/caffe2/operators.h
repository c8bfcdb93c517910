#pragma once

#include <memory>

#include "models/formats/caffe/conventions.h"
#include "models/formats/caffe2/arguments.h"
#include "models/formats/common/scope.h"

namespace ridge::caffe2 {

// One operator on its way into the graph.
struct Operator {
  Builder& builder;
  std::shared_ptr<const schema::Operator> message;  // keeps its file's values for as long as a constant needs them
  Arguments arguments;
  caffe::Batch batch;
  std::vector<ValueId> inputs;
  bool last_input_is_from_shape = false;  // it comes from a Shape operator, and so has the actual batch

  ValueId input(std::size_t index = 0) const;
  Shape shape(std::size_t index = 0) const { return builder.shape(input(index)); }
  Index rank() const { return std::ssize(shape()); }
  // An axis of the first input, which is not the batch unless that is 1.
  Index inner_axis(Index axis) const;
  // A constant input, though it may be a placeholder.
  Constant constant(std::size_t index) const;
  // A short constant input, folded while reading.
  std::vector<float> reals(std::size_t index) const;
  Shape integers(std::size_t index) const;
};

// Each row adds one type of operator, and returns its outputs but for those that only serve training.
using Outputs = std::vector<ValueId>;
struct Translation {
  Outputs (*add)(Operator&);
  Index most_inputs = 1;
};
using OperatorTable = std::map<std::string, Translation>;

OperatorTable fill_operators();
OperatorTable image_operators();
OperatorTable arithmetic_operators();
OperatorTable movement_operators();

// The type under which a reader lists an input among the operators.
inline constexpr std::string_view kInputType = "(input)";

LayerRole operator_role(const std::string& type);
Outputs add_operator(Operator& op);

}  // namespace ridge::caffe2
