// The operators that move values, or read shapes.
#include <algorithm>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe2/operators.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

Outputs identity(Operator& op) { return {op.input()}; }

Outputs dropout(Operator& op) {
  if (op.arguments.integer("is_test") == 0) fail("it is set for training: is_test is not 1");
  return {op.input()};
}

ValueId with_axis(Builder& builder, ValueId x, Index axis) {
  return caffe::reshape_axes(builder, x, {axis, axis}, {1}, {});
}

ValueId without_axis(Builder& builder, ValueId x, Index axis) {
  return caffe::reshape_axes(builder, x, {axis, axis + 1}, {}, {});
}

Outputs concat(Operator& op) {
  Index axis = op.arguments.integer("axis", 1);
  if (op.arguments.integer("add_axis") != 0) {
    axis = normal_axis(axis, op.rank() + 1);
    for (ValueId& input : op.inputs) input = with_axis(op.builder, input, axis);
  }
  return {op.builder.add(Concat{op.inner_axis(axis)}, op.inputs)};
}

Outputs pieces(Operator& op) {
  const Index axis = op.inner_axis(op.arguments.integer("axis", 1));
  Shape sizes = op.inputs.size() > 1 ? op.integers(1) : op.arguments.integers("split");
  if (sizes.empty()) sizes = caffe::equal_parts(op.shape()[axis], op.message->output_size());
  if (std::ssize(sizes) != op.message->output_size()) fail("it needs a size for each output");
  return caffe::split_axis(op.builder, op.input(), axis, sizes);
}

// A negative position counts from past the end, so that -1 takes all.
Outputs sliced(Operator& op) {
  const Shape starts = op.inputs.size() > 1 ? op.integers(1) : op.arguments.integers("starts");
  const Shape ends = op.inputs.size() > 1 ? op.integers(2) : op.arguments.integers("ends");
  if (starts.size() != ends.size() || std::ssize(starts) > op.rank())
    fail("its starts and ends do not match its input");
  ValueId x = op.input();
  for (Index axis = 0; axis < std::ssize(starts); ++axis) {
    const Index size = op.shape()[axis];
    const auto place = [&](Index at) { return std::clamp(at < 0 ? at + size + 1 : at, Index{0}, size); };
    const Range kept{place(starts[axis]), place(ends[axis])};
    if (kept.size() < size) x = slice(op.builder, x, op.inner_axis(axis), kept.begin, kept.end);
  }
  return {x};
}

Outputs gathered(Operator& op) {
  return {gather(op.builder, op.input(), op.inner_axis(op.arguments.integer("axis")), op.integers(1), op.shape(1))};
}

Outputs flatten(Operator& op) {
  const Index axis = op.arguments.integer("axis", 1);
  const ValueId rows = caffe::join_axes(op.builder, op.input(), {axis, op.rank()});
  return {caffe::join_axes(op.builder, rows, {0, axis})};
}

Outputs reshape(Operator& op) {
  const Shape sizes = op.inputs.size() > 1 ? op.integers(1) : op.arguments.integers("shape");
  const bool has_batch =
      op.last_input_is_from_shape && op.inputs.size() > 1 && !sizes.empty() && sizes[0] % op.batch.actual == 0;
  const bool is_fixed = op.builder.graph().values[op.input()].constant || op.builder.as_constant(op.input());
  return {caffe::reshape_axes(op.builder, op.input(), {0, op.rank()}, sizes,
                              has_batch || is_fixed ? caffe::Batch() : op.batch)};
}

std::set<Index> listed_axes(Operator& op) {
  const Shape axes = op.arguments.integers("dims");
  return {axes.begin(), axes.end()};
}

Outputs expand_dims(Operator& op) {
  ValueId x = op.input();
  for (const Index axis : listed_axes(op)) x = with_axis(op.builder, x, axis);
  return {x};
}

Outputs squeeze(Operator& op) {
  ValueId x = op.input();
  Index removed = 0;
  for (const Index axis : listed_axes(op)) x = without_axis(op.builder, x, axis - removed++);
  return {x};
}

Outputs reordered(Operator& op, Shape order) {
  if (order.empty()) {
    order.resize(op.rank());
    std::iota(order.rbegin(), order.rend(), 0);
  }
  if (!order.empty() && order[0] != 0) op.inner_axis(0);
  return {transpose(op.builder, op.input(), order)};
}

Outputs shape_operator(Operator& op) {
  const Shape shape = op.shape();
  return {op.builder.constant(Constant(Tensor{{op.rank()}, {shape.begin(), shape.end()}}))};
}

}  // namespace

OperatorTable movement_operators() {
  return {
      {"Alias", {identity}},
      {"Concat", {concat, kMaxLayers}},
      {"Copy", {identity}},
      {"CopyCPUToGPU", {identity}},
      {"CopyGPUToCPU", {identity}},
      {"DepthConcat", {concat, kMaxLayers}},
      {"Dropout", {dropout}},
      {"EnsureCPUOutput", {identity}},
      {"ExpandDims", {expand_dims}},
      {"Flatten", {flatten}},
      {"Gather", {gathered, 2}},
      {"NCHW2NHWC", {[](Operator& op) {
         return reordered(op, {0, 2, 3, 1});
       }}},
      {"NHWC2NCHW", {[](Operator& op) {
         return reordered(op, {0, 3, 1, 2});
       }}},
      {"Reshape", {reshape, 2}},
      {"Shape", {shape_operator}},
      {"Slice", {sliced, 3}},
      {"Split", {pieces, 2}},
      {"Squeeze", {squeeze}},
      {"StopGradient", {identity}},
      {"Transpose", {[](Operator& op) { return reordered(op, op.arguments.integers("axes")); }}},
  };
}

}  // namespace ridge::caffe2
