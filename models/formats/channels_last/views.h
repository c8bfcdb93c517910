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

  TensorId floats(const std::string& name, const Constant& values);
  TensorId integers(const std::string& name, const Shape& values, const std::optional<Shape>& shape = {});
  // Adds a step, with a new tensor for its result.
  TensorId step(const std::string& op, const std::vector<TensorId>& inputs, const Shape& shape, Settings settings = {});
  TensorId reshape(TensorId tensor, const Shape& shape);
  TensorId transpose(TensorId tensor, const Shape& order);

 private:
  struct View {
    TensorId tensor = 0;
    Shape order;
  };

  TensorId add(LoweredModel::Tensor tensor);

  Writing& writing_;
  LoweredModel& model_;
  std::map<ValueId, View> views_;
  std::map<std::tuple<std::string, TensorId, Shape>, TensorId> moved_;  // so that no movement is made twice
};

}  // namespace ridge::channels_last
