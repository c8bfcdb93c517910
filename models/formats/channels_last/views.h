#pragma once

#include <map>

#include "models/formats/channels_last/lowered_model.h"
#include "models/formats/common/writing.h"

namespace ridge::channels_last {

// Maps each value of a graph to the tensor of a LoweredModel that stores it. A value may be stored with its axes in any
// order, and under any shape of the same size. So a transposition or a reshape adds no step until an operator needs
// another order.
class Views {
 public:
  using TensorId = LoweredModel::TensorId;

  Views(Writing& writing, LoweredModel& model) : writing_(writing), model_(model) {}

  // The stored axis i is the value's axis order[i].
  TensorId holder(ValueId value) const { return views_.at(value).tensor; }
  const Shape& order(ValueId value) const { return views_.at(value).order; }
  // A tensor with the value's axes in this order, and under `shape` if that is given.
  TensorId tensor(ValueId value, const Shape& order, const std::optional<Shape>& shape = {});

  // Adds the tensor for a value whose axes lie in this order, likewise.
  TensorId define(ValueId value, const Shape& order, const std::optional<Shape>& shape = {});
  void transposed(ValueId result, ValueId source, const Shape& order);
  // False, with no change, where the values would have to move.
  bool reshaped(ValueId result, ValueId source);
  // Records that an existing tensor stores the value.
  void place_in(ValueId value, TensorId tensor, const Shape& order) { views_[value] = {tensor, order}; }

  TensorId constant(const std::string& name, const Constant& values);
  // A constant of i32, as the operators take their sizes and axes.
  TensorId integers(const std::string& name, const Shape& values, const std::optional<Shape>& shape = {});
  // A tensor that holds no value of the graph.
  TensorId temporary(const std::string& name, const Shape& shape, DataType type);
  // Adds a step, with a temporary for its result.
  TensorId step(const std::string& op, const std::vector<TensorId>& inputs, const Shape& shape, DataType type,
                Settings settings = {});
  // Adds a step even for the same shape.
  TensorId copy(TensorId tensor, const Shape& shape) {
    return rearrange("Reshape", tensor, integers("shape", shape), shape);
  }
  // Adds no step for the same type, or for an integral constant, which is converted in place.
  TensorId cast(TensorId tensor, DataType type);
  TensorId reshape(TensorId tensor, const Shape& shape);
  TensorId transpose(TensorId tensor, const Shape& order);

 private:
  struct View {
    TensorId tensor = 0;
    Shape order;
  };

  // A step whose result has the type and the quantisation of its first input.
  TensorId rearrange(const std::string& op, TensorId tensor, TensorId argument, const Shape& shape);

  Writing& writing_;
  LoweredModel& model_;
  std::map<ValueId, View> views_;
  std::map<std::tuple<ValueId, Shape, Shape>, TensorId> real_constants_;  // so that each is stored once
  std::map<std::tuple<std::string, TensorId, Shape>, TensorId> moved_;    // so that no movement is made twice
};

}  // namespace ridge::channels_last
