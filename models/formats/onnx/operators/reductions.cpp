// ONNX's reductions, and the other operators that work along whole lines.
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

ValueId cumulative_sum(const NodeReader& node) {
  const Index axis = normal_axis(Literal{{}, {node.scalar(1)}}.integers()[0], node.rank());
  return node.builder.add(CumSum{axis, node.flag("exclusive"), node.flag("reverse")}, {node.input()});
}

}  // namespace

OperatorTable reduction_operators() {
  return {
      {"ArgMax", position_of_extreme(true)},
      {"ArgMin", position_of_extreme(false)},
      {"CumSum", single(cumulative_sum)},
      {"LogSoftmax", softmax(true)},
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
