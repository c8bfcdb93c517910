// Activations, arithmetic, GEMMs and reductions.
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe2/operators.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

Outputs add_op(Operator& op, const Op& chosen) { return {op.builder.add(chosen, {op.input()})}; }

template <Activation::Kind kKind>
Outputs activation(Operator& op) {
  return add_op(op, Activation{kKind});
}

template <Unary::Kind kKind>
Outputs unary(Operator& op) {
  return add_op(op, Unary{kKind});
}

Outputs clip(Operator& op) {
  constexpr float kAny = Activation::kUnbounded;
  return add_op(op, Activation{Activation::clamp, op.arguments.real("min", -kAny), op.arguments.real("max", kAny)});
}

Outputs hard_sigmoid(Operator& op) {
  Arguments& a = op.arguments;
  return add_op(op, Activation{Activation::hard_sigmoid, a.real("alpha", 0.2F), a.real("beta", 0.5F)});
}

Outputs times(Operator& op, float factor) { return {op.builder.with_scalar(Binary::multiply, op.input(), factor)}; }
Outputs raised(Operator& op, float exponent) { return {power(op.builder, op.input(), exponent)}; }

// With `broadcast`, the second input starts at `axis`. Otherwise the last axes line up, as in NumPy.
template <Binary::Kind kKind>
Outputs binary(Operator& op) {
  const Index axis = op.arguments.integer("axis", -1);
  if (op.arguments.integer("broadcast") == 0 || axis == -1) return {op.builder.binary(kKind, op.input(0), op.input(1))};
  return {caffe::binary_at(op.builder, kKind, op.input(0), op.input(1), axis)};
}

template <Binary::Kind kKind>
Outputs over_inputs(Operator& op) {
  ValueId result = op.input();
  for (std::size_t i = 1; i < op.inputs.size(); ++i) result = op.builder.add(Binary{kKind}, {result, op.inputs[i]});
  return {result};
}

// Both tensors are seen as matrices, whose columns start at an axis.
Outputs fully_connected(Operator& op) {
  const Range row{op.inner_axis(op.arguments.integer("axis", 1)), op.rank()};
  const Shape weights = op.shape(1);
  const Index weight_axis = normal_axis(op.arguments.integer("axis_w", 1), std::ssize(weights));
  const Gemm gemm{element_count(std::span(weights).first(weight_axis))};
  return {op.builder.add(gemm, {caffe::join_axes(op.builder, op.input(), row)}, {op.constant(1), op.constant(2)})};
}

Outputs matmul_operator(Operator& op) {
  const auto operand = [&](std::size_t index, const char* transposed) {
    Shape order(op.shape(index).size());
    if (order.size() < 2 || (order.size() > 2 && op.message->type() == "MatMul")) {
      fail("its input of {} is not a matrix", shape_text(op.shape(index)));
    }
    std::iota(order.begin(), order.end(), 0);
    if (op.arguments.integer(transposed) != 0) std::iter_swap(order.end() - 1, order.end() - 2);
    return transpose(op.builder, op.input(index), order);
  };
  op.arguments.get("broadcast");
  const ValueId left = operand(0, "trans_a");
  return {matmul(op.builder, left, operand(1, "trans_b"))};
}

// Over all the axes from `axis` on, together.
Outputs softmax(Operator& op) {
  const Index axis = op.inner_axis(op.arguments.integer("axis", 1));
  const ValueId rows = caffe::join_axes(op.builder, op.input(), {axis, op.rank()});
  return {op.builder.reshape(op.builder.add(Softmax{axis}, {rows}), op.shape())};
}

template <Reduce::Kind kKind>
Outputs reduction(Operator& op) {
  Shape axes = op.arguments.integers("axes");
  if (axes.empty()) {
    axes.resize(op.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (Index& axis : axes) axis = op.inner_axis(axis);
  return {reduce(op.builder, kKind, op.input(), axes, op.arguments.integer("keepdims", 1) != 0)};
}

}  // namespace

OperatorTable arithmetic_operators() {
  return {
      {"Abs", {unary<Unary::abs>}},
      {"Add", {binary<Binary::add>, 2}},
      {"BatchMatMul", {matmul_operator, 2}},
      {"Ceil", {unary<Unary::ceil>}},
      {"Clip", {clip}},
      {"Cos", {unary<Unary::cos>}},
      {"Div", {binary<Binary::divide>, 2}},
      {"Elu", {[](Operator& op) {
         return add_op(op, Unary{Unary::elu, op.arguments.real("alpha", 1)});
       }}},
      {"Erf", {unary<Unary::erf>}},
      {"Exp", {activation<Activation::exp>}},
      {"FC", {fully_connected, 3}},
      {"Floor", {unary<Unary::floor>}},
      {"Gelu", {[](Operator& op) {
         return add_op(op, Unary{op.arguments.integer("fast_gelu", 0) != 0 ? Unary::gelu_tanh : Unary::gelu});
       }}},
      {"HardSigmoid", {hard_sigmoid}},
      {"LeakyRelu", {[](Operator& op) {
         return add_op(op, Activation{Activation::leaky, op.arguments.real("alpha", 0.01F)});
       }}},
      {"Log", {unary<Unary::log>}},
      {"MatMul", {matmul_operator, 2}},
      {"Max", {over_inputs<Binary::max>, kMaxLayers}},
      {"Min", {over_inputs<Binary::min>, kMaxLayers}},
      {"Mul", {binary<Binary::multiply>, 2}},
      {"Negative", {[](Operator& op) { return times(op, -1); }}},
      {"Pow", {[](Operator& op) { return raised(op, op.arguments.real("exponent", 1)); }}},
      {"ReduceMax", {reduction<Reduce::max>}},
      {"ReduceMean", {reduction<Reduce::mean>}},
      {"ReduceMin", {reduction<Reduce::min>}},
      {"ReduceSum", {reduction<Reduce::sum>}},
      {"Relu", {[](Operator& op) { return add_op(op, Activation::relu()); }}},
      {"Scale", {[](Operator& op) { return times(op, op.arguments.real("scale", 1)); }}},
      {"Sigmoid", {activation<Activation::sigmoid>}},
      {"Sign", {unary<Unary::sign>}},
      {"Sin", {unary<Unary::sin>}},
      {"Softmax", {softmax}},
      {"Softplus", {unary<Unary::softplus>}},
      {"Sqr", {[](Operator& op) { return raised(op, 2); }}},
      {"Sqrt", {unary<Unary::sqrt>}},
      {"Sub", {binary<Binary::subtract>, 2}},
      {"Sum", {over_inputs<Binary::add>, kMaxLayers}},
      {"Swish", {activation<Activation::swish>}},
      {"Tanh", {activation<Activation::tanh>}},
  };
}

}  // namespace ridge::caffe2
