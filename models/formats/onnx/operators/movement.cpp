// ONNX's operators that only move values or change shapes.
#include <algorithm>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

Symbols identity(const NodeReader& node) { return {node.symbol()}; }

Symbols dropout(const NodeReader& node) {
  if (node.has_input(1)) node.symbol(1);  // the ratio, which only training uses
  const bool trains = node.has_input(2) && node.scalar(2) != 0;
  if (trains && (!node.has_input(1) || node.scalar(1) != 0)) fail("it is in training mode");
  // Earlier operator sets do not say what the mask holds.
  if (!node.has_output(1) || node.reading.opset < 12) return identity(node);
  return {node.symbol(), Symbol{generated(DataType::boolean, node.shape(), [](Index) { return 1; })}};
}

ValueId reshape(const NodeReader& node) {
  const ValueId x = node.input();
  const Shape input = node.shape();
  Shape target = node.setting("shape", 1).integers();
  bool computed = node.has_input(1) && node.symbol(1).from_shape;
  const bool zero_copies = !node.flag("allowzero");
  for (Index axis = 0; zero_copies && axis < std::min(std::ssize(target), node.rank()); ++axis) {
    if (target[axis] != 0) continue;
    target[axis] = input[axis];
    computed = computed || node.changed_batch_axis() == axis;
  }
  return node.builder.reshape(x, node.reading.batch.carry(node.builder.graph(), x, target, computed));
}

ValueId flatten(const NodeReader& node) {
  const ValueId x = node.input();
  const Shape input = node.shape();
  const Index axis = node.integer("axis", 1) == node.rank() ? node.rank() : node.axis(1);
  return node.builder.reshape(x, {element_count(std::span(input).first(axis)), -1});
}

// A file of batch 1 may squeeze the batch away with the rest. Another batch stays.
ValueId squeeze(const NodeReader& node) {
  Shape shape = node.shape();
  const bool named = !node.setting("axes", 1).values.empty();
  for (const Index axis : node.axes(1)) {
    if (node.changed_batch_axis() == axis) continue;
    if (named && shape[axis] > 1) fail("axis {} of its input of {} is not 1", axis, shape_text(node.shape()));
    if (shape[axis] == 1) shape[axis] = 0;
  }
  std::erase(shape, 0);
  return node.builder.reshape(node.input(), shape);
}

ValueId unsqueeze(const NodeReader& node) {
  Shape shape = node.shape();
  Shape axes = node.setting("axes", 1).integers();
  if (std::ssize(axes) > kMaxRank) fail("it adds {} axes, and the limit is {}", axes.size(), kMaxRank);
  for (Index& axis : axes) axis = normal_axis(axis, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("it names an axis twice");
  for (const Index axis : axes) shape.insert(shape.begin() + axis, 1);
  return node.builder.reshape(node.input(), shape);
}

ValueId permute(const NodeReader& node) {
  Shape reversed = counting(0, node.rank());
  std::ranges::reverse(reversed);
  const Shape order = node.integers("perm", reversed);
  // Moving a batch of 1 would become a reshape, which hides where it went.
  if (node.changed_batch_axis() && node.reading.batch.size == 1) {
    return node.builder.add(Transpose{order}, {node.input()});
  }
  return transpose(node.builder, node.input(), order);
}

// A constant piece, such as a transformer's class token, is repeated for each item of the batch.
Symbols concat(const NodeReader& node) {
  Builder& builder = node.builder;
  const Index axis = node.axis(1);
  std::vector<ValueId> pieces;
  Shape batched;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    pieces.push_back(node.input(i));
    if (const std::optional<Index> batch = node.changed_batch_axis(i); batch && batch != axis) {
      batched.assign(node.rank(i), 1);
      batched[*batch] = node.shape(i)[*batch];
    }
  }
  if (pieces.empty()) return identity(node);
  for (ValueId& piece : pieces) piece = broadcast(builder, piece, batched);
  return {node.result(pieces.size() == 1 ? pieces[0] : builder.add(Concat{axis}, of_one_type(builder, pieces)))};
}

ValueId expand(const NodeReader& node) {
  Shape shape = node.literal(1).integers();
  if (const std::optional<Index> axis = node.changed_batch_axis()) {
    const Index place = *axis + std::ssize(shape) - node.rank();
    const Index size = node.shape()[*axis];
    if (place >= 0 && shape[place] == size / node.reading.batch.size * node.reading.batch.declared) {
      shape[place] = size;
    }
  }
  return broadcast(node.builder, node.input(), shape);
}

ValueId padding(const NodeReader& node) {
  static const std::map<std::string, PadMode> modes = {
      {"constant", PadMode::constant}, {"reflect", PadMode::reflect}, {"edge", PadMode::edge}, {"wrap", PadMode::wrap}};
  const std::string mode = node.text("mode", "constant");
  if (!modes.contains(mode)) fail("its mode '{}' is not supported", mode);
  const Shape axes = node.axes(3);
  const Shape pads = node.setting("pads", 1).integers();
  if (pads.size() != 2 * axes.size()) fail("its padding does not match its input of {}", shape_text(node.shape()));
  Shape before(node.rank());
  Shape after(node.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  Builder& builder = node.builder;
  const ValueId x = node.input();
  const Exact value = node.has_input(2) ? node.scalar(2) : node.real("value", 0);
  if (!is_integral(builder.type(x)) || static_cast<float>(value) == value) {
    return pad(builder, x, before, after, modes.at(mode), static_cast<float>(value));
  }
  // Pad holds its value as f32. An integer that would be rounded is taken off before padding with 0, and added after.
  const ValueId offset = builder.reshape(node.input(2), {});
  const ValueId padded = pad(builder, builder.binary(Binary::subtract, x, offset), before, after, modes.at(mode));
  return builder.binary(Binary::add, padded, offset);
}

AddNode by_blocks(decltype(depth_to_space)* rearrange) {
  return single([rearrange](const NodeReader& node) {
    const std::string mode = node.text("mode", "DCR");
    if (mode != "DCR" && mode != "CRD") fail("its mode '{}' is not supported", mode);
    return rearrange(node.builder, node.input(), node.integer("blocksize", 0), mode == "DCR");
  });
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"Concat", concat},
      {"DepthToSpace", by_blocks(depth_to_space)},
      {"Dropout", dropout},
      {"Expand", single(expand)},
      {"Flatten", single(flatten)},
      {"Identity", identity},
      {"Pad", single(padding)},
      {"Reshape", single(reshape)},
      {"SpaceToDepth", by_blocks(space_to_depth)},
      {"Squeeze", single(squeeze)},
      {"Tile", single([](const NodeReader& n) { return tile(n.builder, n.input(), n.literal(1).integers()); })},
      {"Transpose", single(permute)},
      {"Unsqueeze", single(unsqueeze)},
  };
}

}  // namespace ridge::onnx_format
