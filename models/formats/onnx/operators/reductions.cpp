// ONNX's reductions, and the normalisations that are built on them.
#include <algorithm>
#include <utility>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using Step = ValueId (*)(Builder&, ValueId);

ValueId unchanged(Builder& /*builder*/, ValueId x) { return x; }
ValueId squared(Builder& builder, ValueId x) { return power(builder, x, 2); }
ValueId root(Builder& builder, ValueId x) { return power(builder, x, 0.5F); }
ValueId magnitude(Builder& builder, ValueId x) { return builder.add(Unary{Unary::abs}, {x}); }
ValueId logarithm(Builder& builder, ValueId x) { return builder.add(Unary{Unary::log}, {x}); }

Shape reduced_axes(const NodeReader& node) {
  return node.flag("noop_with_empty_axes") && node.setting("axes", 1).values.empty() ? Shape() : node.axes(1);
}

AddNode reduction(Reduce::Kind kind, Step before = unchanged, Step after = unchanged) {
  return single([=](const NodeReader& node) {
    if (is_integral(node.symbol().type) && (kind == Reduce::mean || after != unchanged)) {
      fail("it is not supported on integers");
    }
    Builder& builder = node.builder;
    const ValueId x = before(builder, node.input());
    return after(builder, reduce(builder, kind, x, reduced_axes(node), node.flag("keepdims", true)));
  });
}

ValueId log_sum_exp(const NodeReader& node) {
  Builder& builder = node.builder;
  const Shape axes = reduced_axes(node);
  const ValueId largest = reduce(builder, Reduce::max, node.input(), axes, true);
  const ValueId terms = builder.activate(builder.binary(Binary::subtract, node.input(), largest), {Activation::exp});
  const ValueId sum = logarithm(builder, reduce(builder, Reduce::sum, terms, axes, node.flag("keepdims", true)));
  return builder.binary(Binary::add, sum, builder.reshape(largest, builder.shape(sum)));
}

// The last of equal values is the first in the reversed line.
AddNode position_of_extreme(bool largest) {
  return single([largest](const NodeReader& node) {
    Builder& builder = node.builder;
    const Index axis = node.axis(0);
    Shape shape = node.shape();
    const Index size = std::exchange(shape[axis], 1);
    const bool reverses = node.flag("select_last_index") && size > 1;
    const ValueId x = reverses ? slice(builder, node.input(), axis, -1, -size - 1, -1) : node.input();
    ValueId found = arg_extreme(builder, x, axis, largest);
    if (reverses) {
      found = builder.binary(Binary::subtract, builder.constant(Constant::filled({}, DataType::i64, size - 1)), found);
    }
    if (!node.flag("keepdims", true)) shape.erase(shape.begin() + axis);
    return builder.reshape(found, shape);
  });
}

Symbols top_k(const NodeReader& node) {
  const Shape count = node.setting("k", 1).integers();
  if (count.size() != 1) fail("its k must be one number");
  node.ignore({"sorted"});  // the values always are
  const TopK op{node.axis(-1), count[0], node.flag("largest", true)};
  const std::vector<ValueId> outputs = node.builder.add_node(op, {node.input()});
  return {node.result(outputs[0]), node.result(outputs[1])};
}

// Before operator set 13, a softmax spans its axis and all that follow.
AddNode softmax(bool logarithmic) {
  return single([logarithmic](const NodeReader& node) {
    Builder& builder = node.builder;
    const bool one_axis = node.reading.opset >= 13;
    const Index axis = node.axis(one_axis ? -1 : 1);
    Shape rows = node.shape();
    if (!one_axis && element_count(std::span(rows).subspan(axis + 1)) > 1) {
      rows.resize(axis);
      rows.push_back(-1);
    }
    const ValueId x = builder.reshape(node.input(), rows);
    return builder.reshape(logarithmic ? log_softmax(builder, x, axis) : builder.add(Softmax{axis}, {x}), node.shape());
  });
}

float epsilon_of(const NodeReader& node) { return node.real("epsilon", 1e-5F); }

ValueId batch_norm(const NodeReader& node) {
  const bool gives_statistics = node.output_count() > 1 && !node.file_node.outputs[1].empty();
  if (node.flag("training_mode") || (gives_statistics && !node.flag("is_test"))) fail("it is in training mode");
  return node.builder.batch_norm(
      node.input(), {node.constant(1), node.constant(2), node.constant(3), node.constant(4), epsilon_of(node)});
}

Index channel_count(const NodeReader& node) {
  if (node.rank() < 2) fail("its input of {} has no channels", shape_text(node.shape()));
  return node.shape()[1];
}

// The second input is the scale and the third the shift. Before operator set 21, they are for each group.
ValueId normalize_groups(const NodeReader& node, Index groups) {
  Builder& builder = node.builder;
  const Index channels = channel_count(node);
  const auto by_channel = [&](std::size_t index) {
    ValueId x = node.input(index);
    if (element_count(node.shape(index)) == groups && channels > groups) {
      x = broadcast(builder, builder.reshape(x, {groups, 1}), {groups, channels / groups});
    }
    Shape shape(node.rank(), 1);
    shape[1] = -1;
    return builder.reshape(x, shape);
  };
  return builder.add(GroupNorm{groups, epsilon_of(node)}, {node.input(), by_channel(1), by_channel(2)});
}

ValueId instance_norm(const NodeReader& node) { return normalize_groups(node, channel_count(node)); }
ValueId group_normalization(const NodeReader& node) { return normalize_groups(node, node.integer("num_groups", 0)); }

ValueId mean_over(Builder& builder, ValueId x, const Shape& axes) {
  return reduce(builder, Reduce::mean, x, axes, true);
}

ValueId root_mean_square(Builder& builder, ValueId x, const Shape& axes, float epsilon) {
  return root(builder, builder.with_scalar(Binary::add, mean_over(builder, squared(builder, x), axes), epsilon));
}

Symbols layer_normalization(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.input();
  const ValueId scale = node.input(1);
  const std::optional<ValueId> shift = node.has_input(2) ? std::optional(node.input(2)) : std::nullopt;
  const ValueId y = layer_norm(builder, x, node.axis(-1), epsilon_of(node), scale, shift);
  if (node.output_count() == 1) return {node.result(y)};
  const Shape axes = counting(node.axis(-1), node.rank());
  const ValueId mean = mean_over(builder, node.input(), axes);
  const ValueId centred = builder.binary(Binary::subtract, node.input(), mean);
  const ValueId inverse_deviation = power(builder, root_mean_square(builder, centred, axes, epsilon_of(node)), -1);
  return {node.result(y), node.result(mean), node.result(inverse_deviation)};
}

ValueId rms_norm(const NodeReader& node) {
  return node.builder.elementwise(RmsNorm{node.axis(-1), epsilon_of(node)}, {node.input(), node.input(1)});
}

ValueId mean_variance_norm(const NodeReader& node) {
  Builder& builder = node.builder;
  Shape axes = node.integers("axes", {0, 2, 3});
  if (axes.empty()) axes = counting(0, node.rank());
  const float epsilon = node.real("epsilon", 1e-9F);
  const ValueId centred = builder.binary(Binary::subtract, node.input(), mean_over(builder, node.input(), axes));
  const ValueId deviation = builder.with_scalar(Binary::add, root_mean_square(builder, centred, axes, 0), epsilon);
  return builder.binary(Binary::divide, centred, deviation);
}

// A line of zeros stays zero.
ValueId unit_norm(const NodeReader& node) {
  Builder& builder = node.builder;
  const Index order = node.integer("p", 2);
  if (order != 1 && order != 2) fail("its p of {} is not 1 or 2", order);
  const ValueId terms = (order == 1 ? magnitude : squared)(builder, node.input());
  const ValueId norm =
      (order == 1 ? unchanged : root)(builder, reduce(builder, Reduce::sum, terms, {node.axis(-1)}, true));
  return builder.binary(Binary::divide, node.input(),
                        builder.with_scalar(Binary::max, norm, std::numeric_limits<float>::min()));
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"ArgMax", position_of_extreme(true)},
      {"ArgMin", position_of_extreme(false)},
      {"BatchNormalization", single(batch_norm)},
      {"GroupNormalization", single(group_normalization)},
      {"InstanceNormalization", single(instance_norm)},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", softmax(true)},
      {"LpNormalization", single(unit_norm)},
      {"MeanVarianceNormalization", single(mean_variance_norm)},
      {"RMSNormalization", single(rms_norm)},
      {"ReduceL1", reduction(Reduce::sum, magnitude)},
      {"ReduceL2", reduction(Reduce::sum, squared, root)},
      {"ReduceLogSum", reduction(Reduce::sum, unchanged, logarithm)},
      {"ReduceLogSumExp", single(log_sum_exp)},
      {"ReduceMax", reduction(Reduce::max)},
      {"ReduceMean", reduction(Reduce::mean)},
      {"ReduceMin", reduction(Reduce::min)},
      {"ReduceProd", reduction(Reduce::product)},
      {"ReduceSum", reduction(Reduce::sum)},
      {"ReduceSumSquare", reduction(Reduce::sum, squared)},
      {"Softmax", softmax(false)},
      {"TopK", top_k},
  };
}

}  // namespace ridge::onnx_format
