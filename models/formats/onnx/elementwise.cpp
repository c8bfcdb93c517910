// ONNX's operators that work on each element: activations, arithmetic, comparisons and casts.
#include <algorithm>
#include <cmath>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using OfOne = std::function<ValueId(Builder&, ValueId)>;
using OfTwo = std::function<ValueId(Builder&, ValueId, ValueId)>;

ValueId apply(Builder& builder, Unary::Kind kind, ValueId x) { return builder.add(Unary{kind}, {x}); }
ValueId times(Builder& builder, ValueId x, float factor) { return builder.with_scalar(Binary::multiply, x, factor); }
ValueId number(Builder& builder, float value) { return builder.constant(Constant::filled({}, value)); }
ValueId negative(Builder& builder, ValueId x) { return times(builder, x, -1); }
ValueId logical_not(Builder& builder, ValueId truth) {
  return builder.binary(Binary::subtract, number(builder, 1), truth);
}

ValueId is_nonzero(Builder& builder, ValueId x) { return apply(builder, Unary::abs, apply(builder, Unary::sign, x)); }

ValueId greater(Builder& builder, ValueId x, ValueId y) {
  return builder.activate(apply(builder, Unary::sign, builder.binary(Binary::subtract, x, y)), Activation::relu());
}

ValueId less(Builder& builder, ValueId x, ValueId y) { return greater(builder, y, x); }

ValueId differs(Builder& builder, ValueId x, ValueId y) {
  return is_nonzero(builder, builder.binary(Binary::subtract, x, y));
}

ValueId truncated(Builder& builder, ValueId x) {
  const ValueId whole = apply(builder, Unary::floor, apply(builder, Unary::abs, x));
  return builder.binary(Binary::multiply, whole, apply(builder, Unary::sign, x));
}

AddNode of_one(const OfOne& function) {
  return single([function](const NodeReader& node) { return function(node.builder, node.input()); });
}

AddNode unary(Unary::Kind kind) {
  return of_one([kind](Builder& builder, ValueId x) { return apply(builder, kind, x); });
}

AddNode activation(Activation fixed) {
  return of_one([fixed](Builder& builder, ValueId x) { return builder.activate(x, fixed); });
}

ValueId leaky_relu(const NodeReader& node) {
  return node.builder.activate(node.input(), {Activation::leaky, node.real("alpha", 0.01F)});
}

ValueId hard_sigmoid(const NodeReader& node) {
  return node.builder.activate(node.input(),
                               {Activation::hard_sigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)});
}

// Before operator set 7, `axis` says where a later operand lines up with the first.
ValueId operand(const NodeReader& node, std::size_t index) {
  if (node.attribute("axis") == nullptr) return node.input(index);
  Shape shape = node.shape(index);
  shape.resize(std::max(node.rank() - node.axis(0), std::ssize(shape)), 1);
  return node.builder.reshape(node.input(index), shape);
}

ValueId combine(const NodeReader& node, Binary::Kind kind) {
  const ValueId x = node.input();
  return node.builder.binary(kind, x, operand(node, 1));
}

ValueId combine_all(const NodeReader& node, Binary::Kind kind) {
  ValueId result = node.input();
  for (std::size_t i = 1; i < node.input_count(); ++i) result = node.builder.binary(kind, result, node.input(i));
  return result;
}

AddNode variadic(Binary::Kind kind) {
  return single([kind](const NodeReader& node) { return combine_all(node, kind); });
}

AddNode binary(Binary::Kind kind) {
  return single([kind](const NodeReader& node) { return combine(node, kind); });
}

AddNode comparison(const OfTwo& holds, bool negated = false) {
  const auto add = [=](const NodeReader& node) {
    const ValueId truth = holds(node.builder, node.input(), operand(node, 1));
    return negated ? logical_not(node.builder, truth) : truth;
  };
  return single(add, Type::boolean);
}

ValueId divide(const NodeReader& node) {
  const ValueId quotient = combine(node, Binary::divide);
  return is_integral(node.symbol().type) ? truncated(node.builder, quotient) : quotient;
}

ValueId mean(const NodeReader& node) {
  return node.builder.with_scalar(Binary::divide, combine_all(node, Binary::add),
                                  static_cast<float>(node.input_count()));
}

ValueId modulo(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId quotient = combine(node, Binary::divide);
  const ValueId whole = node.flag("fmod") ? truncated(builder, quotient) : apply(builder, Unary::floor, quotient);
  return builder.binary(Binary::subtract, node.input(), builder.binary(Binary::multiply, whole, node.input(1)));
}

ValueId raise(const NodeReader& node) {
  Builder& builder = node.builder;
  if (element_count(node.shape(1)) == 1 && node.if_constant(1)) {
    node.ignore({"axis"});
    return broadcast(builder, power(builder, node.input(), static_cast<float>(node.scalar(1))), node.shape(1));
  }
  const auto is_positive = [](double value) { return value > 0; };
  if (!node.if_constant(0) || !std::ranges::all_of(node.literal(0).values, is_positive)) {
    fail("it needs one constant exponent, or a positive constant base");
  }
  const ValueId logarithm = apply(builder, Unary::log, node.input());
  return builder.activate(builder.binary(Binary::multiply, logarithm, operand(node, 1)), {Activation::exp});
}

ValueId prelu(const NodeReader& node) {
  if (node.reading.opset < 7) return node.builder.per_channel(Binary::prelu, node.input(), node.constant(1));
  return node.builder.binary(Binary::prelu, node.input(), node.input(1));
}

ValueId clip(const NodeReader& node) {
  ValueId x = node.input();
  const auto varies = [&](std::size_t index) { return node.has_input(index) && !node.if_constant(index); };
  if (varies(1) || varies(2)) {
    if (node.has_input(1)) x = node.builder.binary(Binary::max, x, node.input(1));
    return node.has_input(2) ? node.builder.binary(Binary::min, x, node.input(2)) : x;
  }
  const auto bound = [&](const char* name, std::size_t index, float fallback) {
    return node.has_input(index) ? static_cast<float>(node.scalar(index)) : node.real(name, fallback);
  };
  const float high = bound("max", 2, Activation::kUnbounded);
  return node.builder.activate(x, {Activation::clamp, std::min(bound("min", 1, -Activation::kUnbounded), high), high});
}

ValueId elu(const NodeReader& node) {
  return node.builder.add(Unary{Unary::elu, node.real("alpha", 1)}, {node.input()});
}

ValueId selu(const NodeReader& node) {
  const ValueId bent = node.builder.add(Unary{Unary::elu, node.real("alpha", 1.67326319F)}, {node.input()});
  return times(node.builder, bent, node.real("gamma", 1.05070102F));
}

ValueId celu(const NodeReader& node) {
  const float alpha = node.real("alpha", 1);
  if (alpha <= 0) fail("its alpha of {} is not positive", alpha);
  const ValueId bent = node.builder.add(Unary{Unary::elu, 1}, {times(node.builder, node.input(), 1 / alpha)});
  return times(node.builder, bent, alpha);
}

ValueId gelu(const NodeReader& node) {
  const std::string approximation = node.text("approximate", "none");
  if (approximation != "none" && approximation != "tanh")
    fail("its approximation '{}' is not supported", approximation);
  return apply(node.builder, approximation == "tanh" ? Unary::gelu_tanh : Unary::gelu, node.input());
}

ValueId swish(const NodeReader& node) {
  Builder& builder = node.builder;
  const float alpha = node.real("alpha", 1);
  if (alpha == 1) return builder.activate(node.input(), {Activation::swish});
  const ValueId gate = builder.activate(times(builder, node.input(), alpha), {Activation::sigmoid});
  return builder.binary(Binary::multiply, node.input(), gate);
}

ValueId thresholded_relu(const NodeReader& node) {
  const ValueId passes = greater(node.builder, node.input(), number(node.builder, node.real("alpha", 1)));
  return node.builder.binary(Binary::multiply, node.input(), passes);
}

ValueId shrink(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.input();
  const float threshold = node.real("lambd", 0.5F);
  if (threshold < 0) fail("its lambd of {} is negative", threshold);
  const ValueId passes = greater(builder, apply(builder, Unary::abs, x), number(builder, threshold));
  const ValueId bias = times(builder, apply(builder, Unary::sign, x), node.real("bias", 0));
  return builder.binary(Binary::multiply, builder.binary(Binary::subtract, x, bias), passes);
}

ValueId softsign(Builder& builder, ValueId x) {
  return builder.binary(Binary::divide, x, builder.with_scalar(Binary::add, apply(builder, Unary::abs, x), 1));
}

ValueId tangent(Builder& builder, ValueId x) {
  return builder.binary(Binary::divide, apply(builder, Unary::sin, x), apply(builder, Unary::cos, x));
}

ValueId hyperbolic_cosine(Builder& builder, ValueId x) {
  const ValueId rising = builder.activate(x, {Activation::exp});
  return times(builder, builder.binary(Binary::add, rising, apply(builder, Unary::reciprocal, rising)), 0.5F);
}

// A difference of exponentials would lose small values.
ValueId hyperbolic_sine(Builder& builder, ValueId x) {
  const ValueId ratio = builder.activate(x, {Activation::tanh});
  return builder.binary(Binary::multiply, ratio, hyperbolic_cosine(builder, x));
}

Symbols cast_to(const NodeReader& node, Type type) {
  Symbol result = node.symbol();
  if (type == Type::boolean && result.type != type) return {Symbol::of(is_nonzero(node.builder, node.input()), type)};
  if (is_integral(type) && !is_integral(result.type)) return {Symbol::of(truncated(node.builder, node.input()), type)};
  const std::optional<Range> target = small_integer_range(type);
  const std::optional<Range> source = small_integer_range(result.type);
  if (target && !(source && source->begin >= target->begin && source->end <= target->end)) {
    return {Symbol::of(wrap_integers(node.builder, node.input(), *target), type)};
  }
  result.type = type;
  return {result};
}

Symbols where(const NodeReader& node) {
  return {Symbol::of(select(node.builder, node.input(), node.input(1), node.input(2)), node.symbol(1).type)};
}

}  // namespace

ValueId equal(Builder& builder, ValueId x, ValueId y) { return logical_not(builder, differs(builder, x, y)); }

OperatorTable elementwise_operators() {
  return {
      {"Abs", unary(Unary::abs)},
      {"Add", binary(Binary::add)},
      {"And", binary(Binary::min)},
      {"Cast", [](const NodeReader& node) { return cast_to(node, element_type(node.integer("to", 0))); }},
      {"CastLike", [](const NodeReader& node) { return cast_to(node, node.symbol(1).type); }},
      {"Ceil", unary(Unary::ceil)},
      {"Celu", single(celu)},
      {"Clip", single(clip)},
      {"Cos", unary(Unary::cos)},
      {"Cosh", of_one(hyperbolic_cosine)},
      {"Div", single(divide)},
      {"Elu", single(elu)},
      {"Equal", comparison(equal)},
      {"Erf", unary(Unary::erf)},
      {"Exp", activation({Activation::exp})},
      {"Floor", unary(Unary::floor)},
      {"Gelu", single(gelu)},
      {"Greater", comparison(greater)},
      {"GreaterOrEqual", comparison(less, true)},
      {"HardSigmoid", single(hard_sigmoid)},
      {"HardSwish", activation({Activation::hard_swish, 1.0F / 6, 0.5F})},
      {"LeakyRelu", single(leaky_relu)},
      {"Less", comparison(less)},
      {"LessOrEqual", comparison(greater, true)},
      {"Log", unary(Unary::log)},
      {"Max", variadic(Binary::max)},
      {"Mean", single(mean)},
      {"Min", variadic(Binary::min)},
      {"Mish", unary(Unary::mish)},
      {"Mod", single(modulo)},
      {"Mul", binary(Binary::multiply)},
      {"Neg", of_one(negative)},
      {"Not", of_one(logical_not)},
      {"Or", binary(Binary::max)},
      {"PRelu", single(prelu)},
      {"Pow", single(raise)},
      {"Reciprocal", unary(Unary::reciprocal)},
      {"Relu", activation(Activation::relu())},
      {"Round", unary(Unary::round)},
      {"Selu", single(selu)},
      {"Shrink", single(shrink)},
      {"Sigmoid", activation({Activation::sigmoid})},
      {"Sign", unary(Unary::sign)},
      {"Sin", unary(Unary::sin)},
      {"Sinh", of_one(hyperbolic_sine)},
      {"Softplus", unary(Unary::softplus)},
      {"Softsign", of_one(softsign)},
      {"Sqrt", unary(Unary::sqrt)},
      {"Sub", binary(Binary::subtract)},
      {"Sum", variadic(Binary::add)},
      {"Swish", single(swish)},
      {"Tan", of_one(tangent)},
      {"Tanh", activation({Activation::tanh})},
      {"ThresholdedRelu", single(thresholded_relu)},
      {"Where", where},
      {"Xor", comparison(differs)},
  };
}

}  // namespace ridge::onnx_format
