// ONNX's operators that only move values or change shapes.
#include <algorithm>
#include <numeric>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

Index axis_of(const NodeReader& node, Index fallback) {
  return resolve_axis(node.integer("axis", fallback), std::ssize(node.shape()));
}

Shape all_axes(std::size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// An exporter writes its own batch into a constant shape: as the first dimension, or as a factor of it.
void carry_batch(const NodeReader& node, Shape& target) {
  const Index declared = node.reading.declared_batch;
  const Index batch = node.builder.graph().batch();
  const Shape input = node.shape();
  if (batch == declared || target.empty() || input.empty() || node.builder.graph().values[node.input()].constant)
    return;
  if (std::ranges::count(target, -1) > 0) {
    if (target[0] == declared && input[0] == batch) target[0] = batch;
    return;
  }
  check_shape(target);
  if (target[0] % declared == 0 && element_count(target) / declared * batch == element_count(input)) {
    target[0] = target[0] / declared * batch;
  }
}

ValueId reshape(const NodeReader& node) {
  const Shape input = node.shape();
  Shape target = node.setting("shape", 1).integers();
  for (std::size_t axis = 0; axis < std::min(target.size(), input.size()); ++axis) {
    if (target[axis] == 0) target[axis] = input[axis];
  }
  carry_batch(node, target);
  return node.builder.reshape(node.input(), target);
}

ValueId flatten(const NodeReader& node) {
  const Shape input = node.shape();
  const Index axis = node.integer("axis", 1) == std::ssize(input) ? std::ssize(input) : axis_of(node, 1);
  return node.builder.reshape(node.input(), {element_count(std::span(input).first(axis)), -1});
}

ValueId squeeze(const NodeReader& node) {
  Shape shape = node.shape();
  const Shape axes = node.setting("axes", 1).integers();
  for (const Index axis : axes) shape[resolve_axis(axis, std::ssize(shape))] = 0;
  std::erase(shape, axes.empty() ? 1 : 0);
  return node.builder.reshape(node.input(), shape);
}

ValueId unsqueeze(const NodeReader& node) {
  Shape shape = node.shape();
  Shape axes = node.setting("axes", 1).integers();
  for (Index& axis : axes) axis = resolve_axis(axis, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("it names an axis twice");
  for (const Index axis : axes) shape.insert(shape.begin() + axis, 1);
  return node.builder.reshape(node.input(), shape);
}

ValueId transpose(const NodeReader& node) {
  Shape reversed = all_axes(node.shape().size());
  std::ranges::reverse(reversed);
  return node.builder.add(Transpose{node.integers("perm", reversed)}, {node.input()});
}

ValueId slice(const NodeReader& node) {
  const Shape input = node.shape();
  const Shape starts = node.setting("starts", 1).integers();
  const Shape ends = node.setting("ends", 2).integers();
  Shape axes = node.setting("axes", 3).integers();
  Shape steps = node.setting("steps", 4).integers();
  if (axes.empty()) axes = all_axes(starts.size());
  if (steps.empty()) steps.resize(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("its starts, ends, axes and steps differ in length");
  }
  ValueId x = node.input();
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Index axis = resolve_axis(axes[i], std::ssize(input));
    const Slice cut = resolve_slice(axis, input[axis], starts[i], ends[i], steps[i]);
    if (cut.count != input[axis] || cut.step != 1) x = node.builder.add(cut, {x});
  }
  return x;
}

std::vector<ValueId> split(const NodeReader& node) {
  const Index axis = axis_of(node, 0);
  const Index total = node.shape()[axis];
  const auto count = static_cast<Index>(node.output_count());
  const Shape sizes = node.setting("split", 1).integers();
  std::vector<ValueId> pieces;
  for (Index i = 0, begin = 0; i < count; ++i) {
    const Index size = i < std::ssize(sizes) ? sizes[i] : std::min(divide_up(total, count), total - begin);
    pieces.push_back(node.builder.add(Slice{axis, begin, size}, {node.input()}));
    begin += size;
  }
  return pieces;
}

// Evenly spaced indices are a slice.
ValueId gather(const NodeReader& node) {
  Shape shape = node.shape();
  const Index axis = axis_of(node, 0);
  const std::optional<Literal>& given = node.symbol(1).literal;
  Shape indices = given ? given->integers() : Shape{};
  for (Index& index : indices) index = resolve_axis(index, shape[axis]);
  const Index step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto uneven = [&](Index one, Index next) { return next - one != step; };
  if (!given || indices.empty() || std::ranges::adjacent_find(indices, uneven) != indices.end()) {
    fail("only constant, evenly spaced indices are supported");
  }
  const ValueId picked = node.builder.add(Slice{axis, indices[0], std::ssize(indices), step}, {node.input()});
  if (!given->scalar) return picked;
  shape.erase(shape.begin() + axis);
  return node.builder.reshape(picked, shape);
}

ValueId pad(const NodeReader& node) {
  if (node.text("mode", "constant") != "constant" || node.has_input(3))
    fail("only constant padding of all axes is supported");
  const Shape pads = node.setting("pads", 1).integers();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  const std::vector<double> value = node.setting("value", 2).values;
  const Pad op{{pads.begin(), middle}, {middle, pads.end()}, value.empty() ? 0 : static_cast<float>(value[0])};
  return node.builder.add(op, {node.input()});
}

ValueId cast(const NodeReader& node) {
  constexpr Index kFloat = 1;
  if (node.integer("to", kFloat) != kFloat) fail("only a cast to float is supported, outside arithmetic on shapes");
  return node.input();
}

}  // namespace

OperatorTable movement_operators() {
  const AddNode identity = single([](const NodeReader& n) { return n.input(); });
  return {
      {"Cast", single(cast)},
      {"Concat", single([](const NodeReader& n) { return n.builder.add(Concat{axis_of(n, 1)}, n.inputs()); })},
      {"Dropout", identity},
      {"Flatten", single(flatten)},
      {"Gather", single(gather)},
      {"Identity", identity},
      {"Pad", single(pad)},
      {"Reshape", single(reshape)},
      {"Slice", single(slice)},
      {"Split", split},
      {"Squeeze", single(squeeze)},
      {"Transpose", single(transpose)},
      {"Unsqueeze", single(unsqueeze)},
  };
}

}  // namespace ridge::onnx_format
