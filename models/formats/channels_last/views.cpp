#include "models/formats/channels_last/views.h"

#include <algorithm>

namespace ridge::channels_last {
namespace {

// Axes of size 1 may be anywhere.
Shape long_axes(Shape order, const Shape& shape) {
  std::erase_if(order, [&](Index axis) { return shape[axis] == 1; });
  return order;
}

// Axes of a tensor that hold the same values as some of the reshaped one.
struct AxisGroup {
  Shape before;
  Shape after;
};

std::vector<AxisGroup> axis_groups(const Shape& before, const Shape& after) {
  std::vector<AxisGroup> groups(1);
  Index covered = 1;
  Index made = 1;
  for (Index from = 0, to = 0; to < std::ssize(after); ++to) {
    if (after[to] > 1 && made == covered && !groups.back().before.empty()) groups.emplace_back();
    groups.back().after.push_back(to);
    for (made *= after[to]; covered < made; ++from) {
      if (before[from] > 1) groups.back().before.push_back(from);
      covered *= before[from];
    }
  }
  return groups;
}

}  // namespace

Views::TensorId Views::tensor(ValueId value, const Shape& order, const std::optional<Shape>& shape) {
  const Shape& own = writing_.shape(value);
  const Shape wanted = shape.value_or(in_order(own, order));
  if (const std::optional<Constant>& known = writing_.constant(value)) {
    const auto store = [&] { return constant(writing_.name(value), known->permuted(order).reshaped(wanted)); };
    if (is_integral(known->type())) return store();  // a cast may change it in place
    const auto [shared, is_new] = real_constants_.try_emplace({value, order, wanted});
    if (is_new) shared->second = store();
    return shared->second;
  }
  const View& view = views_.at(value);
  if (long_axes(order, own) == long_axes(view.order, own)) return reshape(view.tensor, wanted);
  const TensorId stored = reshape(view.tensor, in_order(own, view.order));
  return reshape(transpose(stored, in_order(inverse_order(view.order), order)), wanted);
}

Views::TensorId Views::define(ValueId value, const Shape& order, const std::optional<Shape>& shape) {
  model_.tensors.push_back(
      {writing_.name(value), shape.value_or(in_order(writing_.shape(value), order)), writing_.type(value)});
  if (const Quantization* quantization = writing_.quantization(value))
    model_.tensors.back().quantization = *quantization;
  place_in(value, model_.tensors.size() - 1, order);
  return model_.tensors.size() - 1;
}

void Views::transposed(ValueId result, ValueId source, const Shape& order) {
  place_in(result, views_.at(source).tensor, in_order(inverse_order(order), views_.at(source).order));
}

bool Views::reshaped(ValueId result, ValueId source) {
  const Shape stored = long_axes(order(source), writing_.shape(source));
  std::map<Index, Shape> by_place;
  for (const AxisGroup& group : axis_groups(writing_.shape(source), writing_.shape(result))) {
    const auto place = std::search(stored.begin(), stored.end(), group.before.begin(), group.before.end());
    if (place == stored.end() && !group.before.empty()) return false;
    by_place[place - stored.begin()] = group.after;
  }
  Shape result_order;
  for (const auto& [place, axes] : by_place) result_order.insert(result_order.end(), axes.begin(), axes.end());
  // The batch stays in front, so that a file can take another.
  if (const auto batch = std::ranges::find(result_order, 0); batch != result_order.end()) {
    if (writing_.shape(result)[0] == 1) std::rotate(result_order.begin(), batch, batch + 1);
  }
  place_in(result, views_.at(source).tensor, result_order);
  return true;
}

Views::TensorId Views::constant(const std::string& name, const Constant& values) {
  const TensorId tensor = temporary(name, values.shape(), values.type());
  model_.tensors[tensor].constant = values;
  return tensor;
}

Views::TensorId Views::integers(const std::string& name, const Shape& values, const std::optional<Shape>& shape) {
  return constant(name,
                  Constant(Tensor::of_integers(shape.value_or(Shape{std::ssize(values)}), DataType::i32, values)));
}

Views::TensorId Views::temporary(const std::string& name, const Shape& shape, DataType type) {
  model_.tensors.push_back({writing_.fresh_name(name), shape, type});
  return model_.tensors.size() - 1;
}

Views::TensorId Views::step(const std::string& op, const std::vector<TensorId>& inputs, const Shape& shape,
                            DataType type, Settings settings) {
  const TensorId result = temporary(model_.tensors[inputs[0]].name + "_" + op, shape, type);
  model_.steps.push_back({op, inputs, {result}, std::move(settings)});
  return result;
}

Views::TensorId Views::cast(TensorId tensor, DataType type) {
  LoweredModel::Tensor& source = model_.tensors[tensor];
  if (source.type == type) return tensor;
  if (!source.constant || !is_integral(type)) return step("Cast", {tensor}, Shape(source.shape), type);
  source.constant = Constant(source.constant->tensor().as(type));
  source.type = type;
  return tensor;
}

Views::TensorId Views::rearrange(const std::string& op, TensorId tensor, TensorId argument, const Shape& shape) {
  const TensorId result = step(op, {tensor, argument}, shape, model_.tensors[tensor].type);
  model_.tensors[result].quantization = model_.tensors[tensor].quantization;
  return result;
}

Views::TensorId Views::reshape(TensorId tensor, const Shape& shape) {
  if (model_.tensors[tensor].shape == shape) return tensor;
  const auto [known, is_new] = moved_.try_emplace({"Reshape", tensor, shape});
  if (is_new) known->second = copy(tensor, shape);
  return known->second;
}

Views::TensorId Views::transpose(TensorId tensor, const Shape& order) {
  const auto [known, is_new] = moved_.try_emplace({"Transpose", tensor, order});
  const Shape shape = in_order(model_.tensors[tensor].shape, order);
  if (is_new) known->second = rearrange("Transpose", tensor, integers("order", order), shape);
  return known->second;
}

}  // namespace ridge::channels_last
