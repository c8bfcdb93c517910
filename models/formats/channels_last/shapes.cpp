#include <algorithm>
#include <cmath>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "support/error.h"

namespace ridge::channels_last {
namespace {

Operand measurement(Layer& layer, const Shape& shape, const Shape& values) {
  const Tensor exact = Tensor::of_integers(shape, DataType::i64, values);
  return {.value = layer.builder.constant(Constant(exact.as(layer.result_type()))), .from_shape = true};
}

Operator filled_like(float value) {
  return [value](Layer& layer) {
    return Operand{layer.builder.constant(filled_with(layer.shape(0), Tensor{{}, {value}}.as(layer.type(0))))};
  };
}

Operand range(Layer& layer) {
  const DataType type = layer.type(0);
  const auto exact = [&](std::size_t i) -> long double {
    const Tensor number = layer.scalar(i);
    return is_integral(number.type) ? static_cast<long double>(number.integers[0]) : number.values[0];
  };
  const long double start = exact(0);
  const long double step = exact(2);
  const auto count = static_cast<double>(std::ceil((exact(1) - start) / step));
  if (std::isnan(count) || count < 1 || count > kMaxFilledElements) fail("its range has {} values", count);
  if (layer.type(1) != type || layer.type(2) != type) fail("its inputs must have one type");
  const auto fill = [=]<class Number>(Index first, std::span<Number> values) {
    for (Number& value : values) value = static_cast<Number>(start + step * static_cast<long double>(first++));
  };
  const Shape shape = {static_cast<Index>(count)};
  return {layer.builder.constant(is_integral(type) ? Constant(shape, type, fill) : Constant(shape, fill))};
}

// A shape that was written for the file's own batch and image, made to fit those of this run.
Shape refitted(const Layer& layer, Shape target) {
  const Resizing& resizing = layer.network.resizing;
  if (target.empty() || target[0] == -1 || !layer.input(0).varies) return target;
  const Shape input = layer.shape(0);
  const auto open = std::ranges::find(target, -1);
  const bool has_open = open != target.end();
  Shape known = target;
  std::ranges::replace(known, -1, 1);
  check_shape(known);
  const bool from_shape = layer.has(1) && layer.input(1).from_shape;
  const bool fits = element_count(known) == element_count(input);
  if (fits && !has_open && (from_shape || !resizing.image)) return target;

  if (resizing.changes_batch() && (!from_shape || target[0] == resizing.declared_batch || !has_open)) {
    const auto outermost = std::ranges::find_if(input, [](Index size) { return size > 1; });
    const bool batch_leads = outermost == input.end() || *outermost % resizing.batch == 0;
    if (!batch_leads || target[0] % resizing.declared_batch != 0) {
      fail("its shape of {} cannot carry a batch of {}", shape_text(target), resizing.batch);
    }
    target[0] = target[0] / resizing.declared_batch * resizing.batch;
  }
  // A detector lists the pixels of an image along the middle axis.
  if (resizing.image && !has_open && input.size() == 4 && target.size() == 3 && input[3] % target[2] == 0) {
    target[1] = -1;
  }
  return target;
}

Operand reshape(Layer& layer) {
  // Older TFLite files give the shape as an attribute, where {0} is that of a scalar.
  const bool by_setting = layer.settings.lists.contains("new_shape") && (!layer.has(1) || layer.rank(1) != 1);
  const Shape stated = layer.settings.list("new_shape");
  Shape target = by_setting ? stated : layer.integers(1);
  if (by_setting && target == Shape{0}) target.clear();
  target = refitted(layer, target);
  return target == layer.shape(0) ? layer.input(0) : Operand{layer.builder.reshape(layer.in_file_order(0), target)};
}

Operand squeeze(Layer& layer) {
  const Shape input = layer.shape(0);
  const Shape axes = layer.settings.list("squeeze_dims");
  Shape shape = input;
  for (const Index given : axes) {
    const Index axis = normal_axis(given, std::ssize(shape));
    if (input[axis] != 1) fail("axis {} of its input of {} cannot be squeezed", axis, shape_text(input));
    shape[axis] = 0;
  }
  std::erase(shape, axes.empty() ? 1 : 0);
  return {layer.builder.reshape(layer.in_file_order(0), shape)};
}

ValueId with_axis(Layer& layer, std::size_t i, Index axis) {
  Shape shape = layer.shape(i);
  shape.insert(shape.begin() + normal_axis(axis, std::ssize(shape) + 1), 1);
  return layer.builder.reshape(layer.in_file_order(i), shape);
}

Operand pack(Layer& layer) {
  const Index axis = normal_axis(layer.settings.integer("axis"), layer.rank(0) + 1);
  std::vector<ValueId> parts;
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) parts.push_back(with_axis(layer, i, axis));
  return {parts.size() == 1 ? parts[0] : layer.builder.add(Concat{axis}, parts)};
}

Operand concatenate(Layer& layer, const std::vector<Operand>& given, Index axis) {
  const std::size_t rank = layer.network.shape(given[0]).size();
  for (const Operand& part : given) {
    if (layer.network.shape(part).size() != rank) fail("its inputs do not have the same number of axes");
  }
  axis = normal_axis(axis, static_cast<Index>(rank));
  const std::vector<Operand> parts = layer.network.aligned(given);
  const Resizing& resizing = layer.network.resizing;
  const bool shares = axis > 0 && resizing.changes_batch() && std::ranges::any_of(parts, &Operand::varies);
  std::vector<ValueId> values;
  for (const Operand& part : parts) {
    // A constant part, such as a class token, is the same for every item of the batch.
    Shape items(rank, 1);
    if (shares && !part.varies && layer.builder.shape(part.value)[0] == 1) items[0] = resizing.batch;
    values.push_back(tile(layer.builder, part.value, items));
  }
  return parts[0].with(values.size() == 1 ? values[0] : layer.builder.add(Concat{parts[0].held_axis(axis)}, values));
}

Operand concatenate_axis_last(Layer& layer) {
  const std::size_t count = layer.inputs.size();
  if (layer.settings.integers.contains("axis") || count == 0) {
    return concatenate(layer, layer.present(0, count), layer.settings.integer("axis"));
  }
  return concatenate(layer, layer.present(0, count - 1), layer.integer(count - 1));
}

Operand permute(Layer& layer) {
  const Operand x = layer.input(0);
  Shape order = layer.integers(1);
  for (Index& axis : order) axis = x.held_axis(normal_axis(axis, layer.rank(0)));
  if (order == Shape{0, 2, 3, 1} && layer.rank(0) == 4) return {x.value, 4};
  return {transpose(layer.builder, x.value, order)};
}

// The first and the second column of a table of amounts, from axis `first` on.
std::array<Shape, 2> margins(const Layer& layer, std::size_t i, Index first, Index count) {
  const Shape table = layer.integers(i);
  if (std::ssize(table) != 2 * count) fail("its padding does not match its input of {}", shape_text(layer.shape(0)));
  std::array<Shape, 2> sides = {Shape(layer.rank(0)), Shape(layer.rank(0))};
  for (Index at = 0; at < 2 * count; ++at) {
    if (table[at] < 0) fail("its padding is negative");
    sides[at % 2][first + at / 2] = table[at];
  }
  return sides;
}

Operand padded(Layer& layer, PadMode mode) {
  const Operand x = layer.input(0);
  const auto [before, after] = margins(layer, 1, 0, layer.rank(0));
  const Tensor value = layer.has(2) ? layer.scalar(2) : Tensor{{}, {0}};
  if (is_integral(value.type) && value.as(DataType::f32).as(value.type).integers != value.integers) {
    fail("it pads with {}, which is not exact in f32", value.integers[0]);
  }
  return x.with(pad(layer.builder, x.value, x.held_order(before), x.held_order(after), mode, value.values[0]));
}

Operand mirror_pad(Layer& layer) {
  const std::string mode = layer.settings.word("mode", "REFLECT");
  if (mode != "REFLECT" && mode != "SYMMETRIC") fail("the mode '{}' is not supported", mode);
  return padded(layer, mode == "REFLECT" ? PadMode::reflect : PadMode::symmetric);
}

// The block's height and width. A sequence is taken as an image with a width of 1.
Shape read_block(const Layer& layer) {
  Shape block = layer.integers(1);
  if (block.empty() || block.size() > 2 || std::ssize(block) + 2 != layer.rank(0)) {
    fail("its block does not match its input of {}", shape_text(layer.shape(0)));
  }
  check_shape(block);
  block.resize(2, 1);
  return block;
}

Operand space_to_batch(Layer& layer) {
  Builder& builder = layer.builder;
  const Shape block = read_block(layer);
  const auto [before, after] = margins(layer, 2, 1, layer.rank(0) - 2);
  ValueId x = pad(builder, layer.in_file_order(0), before, after);
  Shape shape = builder.shape(x);
  const Index width = shape.size() == 4 ? shape[2] : 1;
  x = builder.reshape(x, {shape[0], shape[1] / block[0], block[0], width / block[1], block[1], shape.back()});
  shape[0] = -1;
  for (const int axis : {0, 1}) shape[1 + axis] /= block[axis];
  return {builder.reshape(transpose(builder, x, {2, 4, 0, 1, 3, 5}), shape)};
}

Operand batch_to_space(Layer& layer) {
  Builder& builder = layer.builder;
  const Shape block = read_block(layer);
  Shape shape = layer.shape(0);
  const Index width = shape.size() == 4 ? shape[2] : 1;
  ValueId x = builder.reshape(layer.in_file_order(0), {block[0], block[1], -1, shape[1], width, shape.back()});
  shape[0] = -1;
  for (const int axis : {0, 1}) shape[1 + axis] *= block[axis];
  x = builder.reshape(transpose(builder, x, {2, 3, 0, 4, 1, 5}), shape);
  std::array<Shape, 2> crops = margins(layer, 2, 1, layer.rank(0) - 2);
  for (Shape& side : crops) std::ranges::transform(side, side.begin(), std::negate());
  return {pad(builder, x, crops[0], crops[1])};
}

}  // namespace

Operators shape_operators() {
  const Operator constant_pad = [](Layer& layer) { return padded(layer, PadMode::constant); };
  return {
      {"BatchToSpaceND", batch_to_space},
      {"BroadcastTo",
       [](Layer& layer) { return Operand{broadcast(layer.builder, layer.in_file_order(0), layer.integers(1))}; }},
      {"Concat",
       [](Layer& layer) { return concatenate(layer, layer.present(1, layer.inputs.size()), layer.integer(0)); }},
      {"ConcatV2", concatenate_axis_last},
      {"ExpandDims", [](Layer& layer) { return Operand{with_axis(layer, 0, layer.integer(1))}; }},
      {"Fill",
       [](Layer& layer) { return Operand{layer.builder.constant(filled_with(layer.integers(0), layer.scalar(1)))}; }},
      {"MirrorPad", mirror_pad},
      {"OnesLike", filled_like(1)},
      {"Pack", pack},
      {"Pad", constant_pad},
      {"PadV2", constant_pad},
      {"Range", range},
      {"Rank", [](Layer& layer) { return measurement(layer, {}, {layer.rank(0)}); }},
      {"Reshape", reshape},
      {"Shape", [](Layer& layer) { return measurement(layer, {layer.rank(0)}, layer.shape(0)); }},
      {"Size", [](Layer& layer) { return measurement(layer, {}, {element_count(layer.shape(0))}); }},
      {"SpaceToBatchND", space_to_batch},
      {"Squeeze", squeeze},
      {"Tile",
       [](Layer& layer) {
         const Operand x = layer.input(0);
         return x.with(tile(layer.builder, x.value, x.held_order(layer.integers(1))));
       }},
      {"Transpose", permute},
      {"ZerosLike", filled_like(0)},
  };
}

}  // namespace ridge::channels_last
