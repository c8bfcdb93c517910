// ONNX's operators that work on each element: activations, arithmetic, comparisons and logic.
#include <algorithm>
#include <cmath>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using OfOne = std::function<ValueId(Builder&, ValueId)>;

ValueId apply(Builder& builder, Unary::Kind kind, ValueId x) { return builder.add(Unary{kind}, {x}); }
ValueId times(Builder& builder, ValueId x, float factor) { return builder.with_scalar(Binary::multiply, x, factor); }
ValueId negative(Builder& builder, ValueId x) { return times(builder, x, -1); }
bool has_integers(const Builder& builder, ValueId x) { return is_integral(builder.type(x)); }

ValueId compare_with(Builder& builder, Compare::Kind kind, ValueId x, float y) {
  return builder.compare(kind, x, builder.scalar_like(x, y));
}

ValueId logical_not(Builder& builder, ValueId x) { return compare_with(builder, Compare::equal, x, 0); }

ValueId or_zero(Builder& builder, ValueId condition, ValueId x) {
  return select(builder, condition, x, builder.scalar_like(x, 0));
}

ValueId relu(Builder& builder, ValueId x) {
  return has_integers(builder, x) ? builder.with_scalar(Binary::max, x, 0) : builder.activate(x, Activation::relu());
}

AddNode of_one(const OfOne& function) {
  return single([function](const NodeReader& node) { return function(node.builder, node.input()); });
}

AddNode unary(Unary::Kind kind) {
  return of_one([kind](Builder& builder, ValueId x) { return apply(builder, kind, x); });
}

AddNode rounding(Unary::Kind kind) {
  return of_one([kind](Builder& builder, ValueId x) { return has_integers(builder, x) ? x : apply(builder, kind, x); });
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

ValueId combine(const NodeReader& node, const Op& op) {
  return node.builder.elementwise(op, of_one_type(node.builder, {node.input(), operand(node, 1)}));
}

ValueId combine_with(const NodeReader& node, Binary::Kind kind, ValueId x, std::size_t index) {
  return node.builder.elementwise(Binary{kind}, of_one_type(node.builder, {x, node.input(index)}));
}

ValueId combine_all(const NodeReader& node, Binary::Kind kind) {
  ValueId result = node.input();
  for (std::size_t i = 1; i < node.input_count(); ++i) result = combine_with(node, kind, result, i);
  return result;
}

AddNode variadic(Binary::Kind kind) {
  return single([kind](const NodeReader& node) { return combine_all(node, kind); });
}

AddNode binary(Binary::Kind kind) {
  return single([kind](const NodeReader& node) { return combine(node, Binary{kind}); });
}

AddNode comparison(Compare::Kind kind) {
  return single([kind](const NodeReader& node) { return combine(node, Compare{kind}); });
}

AddNode logical(const Op& op) {
  return single([op](const NodeReader& node) {
    const auto truth = [&](ValueId x) { return node.builder.cast(x, DataType::boolean); };
    return node.builder.elementwise(op, {truth(node.input()), truth(operand(node, 1))});
  });
}

ValueId mean(const NodeReader& node) {
  return node.builder.with_scalar(Binary::divide, combine_all(node, Binary::add),
                                  static_cast<float>(node.input_count()));
}

ValueId modulo(const NodeReader& node) { return combine(node, Modulo{node.flag("fmod")}); }

// By repeated squaring.
ValueId integer_power(Builder& builder, ValueId x, Index exponent) {
  if (exponent == 0) return builder.with_scalar(Binary::add, times(builder, x, 0), 1);
  if (exponent == 1) return x;
  const ValueId even = integer_power(builder, builder.binary(Binary::multiply, x, x), exponent / 2);
  return exponent % 2 == 0 ? even : builder.binary(Binary::multiply, even, x);
}

ValueId exponential_power(Builder& builder, ValueId positive, ValueId exponents) {
  const ValueId logarithms = builder.binary(Binary::multiply, apply(builder, Unary::log, positive), exponents);
  return builder.activate(logarithms, {Activation::exp});
}

ValueId parity(Builder& builder, ValueId x) { return builder.elementwise(Modulo(), {x, builder.scalar_like(x, 2)}); }

// A negative number has only whole powers, and any number to the power of 0 is 1.
ValueId real_powers(Builder& builder, ValueId x, ValueId exponents) {
  const auto number = [&](float value) { return builder.scalar_like(x, value); };
  const auto equals = [&](ValueId y, float value) { return compare_with(builder, Compare::equal, y, value); };
  const ValueId size = exponential_power(builder, apply(builder, Unary::abs, x), exponents);
  const ValueId remainders = parity(builder, exponents);
  const ValueId unless_even = select(builder, equals(remainders, 1), negative(builder, size), number(NAN));
  const ValueId of_negative = select(builder, equals(remainders, 0), size, unless_even);
  const ValueId powers = select(builder, compare_with(builder, Compare::less, x, 0), of_negative, size);
  return select(builder, equals(exponents, 0), number(1), powers);
}

// By repeated squaring, with a step for each bit of an exponent that does not overflow. Only its parity counts in a
// larger one, which is of use for a base of 0, 1 or -1.
ValueId whole_powers(Builder& builder, ValueId x, ValueId exponents) {
  constexpr int kBits = 6;
  ValueId powers = builder.scalar_like(x, 1);
  x = select(builder, compare_with(builder, Compare::less, exponents, 0), builder.binary(Binary::divide, powers, x), x);
  const ValueId largest = builder.with_scalar(Binary::add, parity(builder, exponents), (1 << kBits) - 2);
  exponents = builder.binary(Binary::min, apply(builder, Unary::abs, exponents), largest);
  for (int bit = 0; bit < kBits; ++bit) {
    if (bit > 0) {
      x = builder.binary(Binary::multiply, x, x);
      exponents = builder.with_scalar(Binary::divide, exponents, 2);
    }
    powers = select(builder, parity(builder, exponents), builder.binary(Binary::multiply, powers, x), powers);
  }
  return powers;
}

// A power that is not whole is worked out in f32, and raised by that error so that an exact root is not rounded down.
ValueId integer_powers(Builder& builder, ValueId x, ValueId exponents) {
  constexpr float kRoundingMargin = 1 + 4e-6F;
  const ValueId whole = builder.cast(exponents, DataType::i64);
  const ValueId exact = whole_powers(builder, x, whole);
  if (has_integers(builder, exponents)) return exact;
  const ValueId real = times(builder, real_powers(builder, builder.cast(x, DataType::f32), exponents), kRoundingMargin);
  const ValueId is_whole = builder.compare(Compare::equal, builder.cast(whole, DataType::f32), exponents);
  return select(builder, is_whole, exact, builder.cast(real, builder.type(x)));
}

ValueId raise(const NodeReader& node) {
  Builder& builder = node.builder;
  const bool on_integers = is_integral(node.symbol().type);
  if (element_count(node.shape(1)) == 1 && node.if_constant(1)) {
    node.ignore({"axis"});
    const Exact exponent = node.scalar(1);
    if (!on_integers)
      return broadcast(builder, power(builder, node.input(), static_cast<float>(exponent)), node.shape(1));
    if (exponent >= 0 && exponent <= kMaxElements && exponent == std::floor(exponent)) {
      return broadcast(builder, integer_power(builder, node.input(), static_cast<Index>(exponent)), node.shape(1));
    }
  }
  if (on_integers) return integer_powers(builder, node.input(), operand(node, 1));
  const auto is_positive = [](float value) { return value > 0; };
  const std::optional<Constant> bases = node.if_constant(0);
  const bool all_positive = bases && std::ranges::all_of(bases->values(), is_positive);
  const ValueId exponents = builder.cast(operand(node, 1), DataType::f32);
  return (all_positive ? exponential_power : real_powers)(builder, node.input(), exponents);
}

ValueId prelu(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.input();
  if (node.reading.opset < 7) return builder.per_channel(Binary::prelu, x, node.constant(1));
  if (!has_integers(builder, x)) return combine_with(node, Binary::prelu, x, 1);
  const ValueId below = compare_with(builder, Compare::less, x, 0);
  return select(builder, below, builder.binary(Binary::multiply, x, node.input(1)), x);
}

ValueId clip(const NodeReader& node) {
  ValueId x = node.input();
  const auto varies = [&](std::size_t index) { return node.has_input(index) && !node.if_constant(index); };
  if (varies(1) || varies(2) || has_integers(node.builder, x)) {
    if (node.has_input(1)) x = combine_with(node, Binary::max, x, 1);
    return node.has_input(2) ? combine_with(node, Binary::min, x, 2) : x;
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

// ONNX Runtime's forms may add a bias first.
AddNode biased_gelu(Unary::Kind kind) {
  return single([kind](const NodeReader& node) {
    return apply(node.builder, kind, node.has_input(1) ? combine(node, Binary{Binary::add}) : node.input());
  });
}

AddNode swish(float usual_alpha) {
  return single([usual_alpha](const NodeReader& node) {
    Builder& builder = node.builder;
    const float alpha = node.real("alpha", usual_alpha);
    if (alpha == 1) return builder.activate(node.input(), {Activation::swish});
    const ValueId gate = builder.activate(times(builder, node.input(), alpha), {Activation::sigmoid});
    return builder.binary(Binary::multiply, node.input(), gate);
  });
}

ValueId is_nan(Builder& builder, ValueId x) { return builder.compare(Compare::not_equal, x, x); }

ValueId is_infinite(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.f32_input();
  const bool below = node.flag("detect_negative", true);
  const bool above = node.flag("detect_positive", true);
  if (!below && !above) return builder.compare(Compare::less, x, x);
  return compare_with(builder, Compare::equal, below && above ? apply(builder, Unary::abs, x) : x,
                      above ? Activation::kUnbounded : -Activation::kUnbounded);
}

ValueId thresholded_relu(const NodeReader& node) {
  const ValueId passes = compare_with(node.builder, Compare::greater, node.f32_input(), node.real("alpha", 1));
  return or_zero(node.builder, passes, node.input());
}

ValueId shrink(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.input();
  const float threshold = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0);
  if (threshold < 0) fail("its lambd of {} is negative", threshold);
  if (has_integers(builder, x) && bias != std::floor(bias)) fail("its bias of {} is not supported on integers", bias);
  const ValueId passes =
      compare_with(builder, Compare::greater, apply(builder, Unary::abs, node.f32_input()), threshold);
  const ValueId step = times(builder, apply(builder, Unary::sign, x), bias);
  return or_zero(builder, passes, builder.binary(Binary::subtract, x, step));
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

ValueId where(const NodeReader& node) {
  const std::vector<ValueId> choices = of_one_type(node.builder, {node.input(1), node.input(2)});
  return select(node.builder, node.input(), choices[0], choices[1]);
}

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {"Abs", unary(Unary::abs)},
      {"Add", binary(Binary::add)},
      {"And", logical(Binary{Binary::min})},
      {"Ceil", rounding(Unary::ceil)},
      {"Celu", single(celu)},
      {"Clip", single(clip)},
      {"Cos", unary(Unary::cos)},
      {"Cosh", of_one(hyperbolic_cosine)},
      {"Div", binary(Binary::divide)},
      {"Elu", single(elu)},
      {"Equal", comparison(Compare::equal)},
      {"Erf", unary(Unary::erf)},
      {"Exp", activation({Activation::exp})},
      {"Floor", rounding(Unary::floor)},
      {"Gelu", single(gelu)},
      {"Greater", comparison(Compare::greater)},
      {"GreaterOrEqual", comparison(Compare::greater_equal)},
      {"HardSigmoid", single(hard_sigmoid)},
      {"HardSwish", activation({Activation::hard_swish, 1.0F / 6, 0.5F})},
      {"IsInf", single(is_infinite)},
      {"IsNaN", of_one(is_nan)},
      {"LeakyRelu", single(leaky_relu)},
      {"Less", comparison(Compare::less)},
      {"LessOrEqual", comparison(Compare::less_equal)},
      {"Log", unary(Unary::log)},
      {"Max", variadic(Binary::max)},
      {"Mean", single(mean)},
      {"Min", variadic(Binary::min)},
      {"Mish", unary(Unary::mish)},
      {"Mod", single(modulo)},
      {"Mul", binary(Binary::multiply)},
      {"Neg", of_one(negative)},
      {"Not", of_one(logical_not)},
      {"Or", logical(Binary{Binary::max})},
      {"PRelu", single(prelu)},
      {"Pow", single(raise)},
      {"Reciprocal", unary(Unary::reciprocal)},
      {"Relu", of_one(relu)},
      {"Round", rounding(Unary::round)},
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
      {"Swish", swish(1)},
      {"Tan", of_one(tangent)},
      {"Tanh", activation({Activation::tanh})},
      {"ThresholdedRelu", single(thresholded_relu)},
      {"Where", single(where)},
      {"Xor", logical(Compare{Compare::not_equal})},
      {"com.microsoft.BiasGelu", biased_gelu(Unary::gelu)},
      {"com.microsoft.FastGelu", biased_gelu(Unary::gelu_tanh)},
      {"com.microsoft.Gelu", unary(Unary::gelu)},
      {"com.microsoft.QuickGelu", swish(1.702F)},
  };
}

}  // namespace ridge::onnx_format
