#pragma once

#include "models/formats/nnef/interpreter.h"

namespace ridge::nnef {

// An entry of graph.quant: value = scale * (stored - zero).
class LinearQuantizer {
 public:
  // `entry` calls a quantising operation, without the tensor.
  LinearQuantizer(const Expression& entry, Interpreter& interpreter);

  Constant decode(const Constant& stored) const;
  // Records the scales of a constant, or clamps any other tensor to the quantised range.
  ValueId apply(Network& network, ValueId value) const;

 private:
  // Which axis of a tensor has a scale for each position.
  Index axis_in(const Shape& shape) const;

  // One of each for the tensor, or for each position along `axis_`. A range need not put zero on an integer.
  std::vector<double> scales_;
  std::vector<double> zeros_;
  Index axis_ = 0;
  Index lowest_ = 0;
  Index highest_ = 0;
};

}  // namespace ridge::nnef
