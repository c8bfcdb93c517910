#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "support/error.h"

namespace ridge::channels_last {
namespace {

using OfOne = std::function<ValueId(Layer&, ValueId)>;
using OfTwo = std::function<ValueId(Layer&, ValueId, ValueId)>;

OneResult of_one(const OfOne& function) {
  return [function](Layer& layer) { return layer.input(0).with(function(layer, layer.input(0).value)); };
}

Operator of_two(const OfTwo& function) {
  return [function](Layer& layer) {
    const std::vector<Operand> both = layer.network.aligned({layer.input(0), layer.input(1)});
    return both[0].with(function(layer, both[0].value, both[1].value));
  };
}

OfOne applying(const Op& op) {
  return [op](Layer& layer, ValueId x) { return layer.builder.add(op, {x}); };
}

Operator combining(const Op& op) {
  return of_two([op](Layer& layer, ValueId x, ValueId y) { return layer.builder.elementwise(op, {x, y}); });
}

ValueId unary(Layer& layer, Unary::Kind kind, ValueId x) { return layer.builder.add(Unary{kind}, {x}); }

// The value of y, if it is one number that leaves the shape of x as it is.
std::optional<float> scalar_beside(Builder& builder, ValueId x, ValueId y) {
  if (element_count(builder.shape(y)) != 1 || builder.shape(y).size() > builder.shape(x).size()) return std::nullopt;
  const std::optional<Constant> known = builder.as_constant(y);
  return known ? std::optional(known->values()[0]) : std::nullopt;
}

Operator rounding(Unary::Kind kind) {
  return of_one([kind](Layer& layer, ValueId x) { return is_integral(layer.type(0)) ? x : unary(layer, kind, x); });
}

// The bounds are whole numbers that any signed type holds, or the upper one is infinite.
Operator clamping(float low, float high) {
  return of_one([=](Layer& layer, ValueId x) {
    Builder& builder = layer.builder;
    const DataType type = builder.type(x);
    if (!is_integral(type)) return builder.activate(x, {Activation::clamp, low, high});
    if (integer_limits(type).first < 0) x = builder.with_scalar(Binary::max, x, low);
    return std::isfinite(high) ? builder.with_scalar(Binary::min, x, high) : x;
  });
}

// LiteRT saturates a real number that a small integer cannot hold, where TensorFlow and Ridge keep its low bits.
ValueId cast(Layer& layer, ValueId x) {
  const DataType to = layer.result_type();
  const bool is_small_integer = is_integral(to) && to != DataType::boolean && stored_size(to) <= 2;
  if (layer.settings.flag("saturates") && is_small_integer && !is_integral(layer.type(0))) {
    const auto [lowest, highest] = integer_limits(to);
    x = layer.builder.activate(x, {Activation::clamp, static_cast<float>(lowest), static_cast<float>(highest)});
  }
  return layer.builder.cast(x, to);
}

// Files write swish as x sigmoid(x), and as one activation it fuses.
ValueId multiply(Layer& layer, ValueId x, ValueId y) {
  for (const auto& [value, gate] : {std::pair(x, y), std::pair(y, x)}) {
    const Node* node = layer.builder.producer(gate);
    const auto* gating = node != nullptr ? std::get_if<Activation>(&node->op) : nullptr;
    if (gating != nullptr && gating->kind == Activation::sigmoid && node->inputs[0] == value) {
      return layer.builder.activate(value, {Activation::swish});
    }
  }
  return layer.builder.binary(Binary::multiply, x, y);
}

// The factor, if `product` is x times one number.
std::optional<float> factor_of(Builder& builder, ValueId product, ValueId x) {
  const Node* node = builder.producer(product);
  const auto* op = node != nullptr ? std::get_if<Binary>(&node->op) : nullptr;
  if (op == nullptr || op->kind != Binary::multiply || std::ranges::count(node->inputs, x) != 1) return std::nullopt;
  return scalar_beside(builder, x, node->inputs[node->inputs[0] == x ? 1 : 0]);
}

// A bound that is one number is a clamp, and max(x, a x) is a leaky ReLU.
Operator extreme(Binary::Kind kind) {
  return of_two([kind](Layer& layer, ValueId x, ValueId y) {
    Builder& builder = layer.builder;
    if (is_integral(builder.type(x)) || is_integral(builder.type(y))) return builder.binary(kind, x, y);
    for (const auto& [value, other] : {std::pair(x, y), std::pair(y, x)}) {
      if (const std::optional<float> bound = scalar_beside(builder, value, other)) {
        return builder.activate(value, kind == Binary::max
                                           ? Activation{Activation::clamp, *bound, Activation::kUnbounded}
                                           : Activation{Activation::clamp, -Activation::kUnbounded, *bound});
      }
      const std::optional<float> slope = factor_of(builder, other, value);
      if (kind == Binary::max && slope && *slope <= 1) return builder.activate(value, {Activation::leaky, *slope});
    }
    return builder.binary(kind, x, y);
  });
}

ValueId floor_divide(Layer& layer, ValueId x, ValueId y) {
  Builder& builder = layer.builder;
  const ValueId quotient = builder.binary(Binary::divide, x, y);
  if (!is_integral(builder.type(x))) return unary(layer, Unary::floor, quotient);
  // The quotient is rounded towards zero, and so is one too large where it does not fit the floored remainder.
  const ValueId product = builder.binary(Binary::multiply, quotient, y);
  const ValueId whole = builder.binary(Binary::add, product, builder.elementwise(Modulo(), {x, y}));
  const ValueId excess = builder.cast(builder.compare(Compare::not_equal, whole, x), builder.type(x));
  return builder.binary(Binary::subtract, quotient, excess);
}

ValueId squared_difference(Layer& layer, ValueId x, ValueId y) {
  return power(layer.builder, layer.builder.binary(Binary::subtract, x, y), 2);
}

// By repeated squaring, which is exact.
ValueId integer_power(Builder& builder, ValueId x, Index exponent) {
  if (exponent < 0) fail("an integer has no power of {}", exponent);
  if (exponent == 0) return builder.constant(Constant::filled(builder.shape(x), builder.type(x), 1));
  if (exponent == 1) return x;
  const ValueId even = power(builder, integer_power(builder, x, exponent / 2), 2);
  return exponent % 2 == 0 ? even : builder.binary(Binary::multiply, even, x);
}

ValueId raise(Layer& layer, ValueId x, ValueId y) {
  const std::optional<float> exponent = scalar_beside(layer.builder, x, y);
  if (!exponent) fail("its exponent must be one constant");
  return is_integral(layer.type(0)) ? integer_power(layer.builder, x, layer.integer(1))
                                    : power(layer.builder, x, *exponent);
}

Operand select_broadcast(Layer& layer) {
  const std::vector<Operand> all = layer.network.aligned({layer.input(0), layer.input(1), layer.input(2)});
  return all[0].with(select(layer.builder, all[0].value, all[1].value, all[2].value));
}

// Here a vector of conditions chooses along the first axis.
Operand select_rows(Layer& layer) {
  if (Shape rows = layer.shape(0); rows.size() == 1 && layer.rank(1) > 1) {
    rows.resize(layer.rank(1), 1);
    layer.inputs[0] = Operand{layer.builder.reshape(layer.in_file_order(0), rows)};
  }
  return select_broadcast(layer);
}

Operand clip(Layer& layer) {
  Builder& builder = layer.builder;
  const Operand x = layer.input(0);
  if (!is_integral(layer.type(0)))
    return x.with(builder.activate(x.value, {Activation::clamp, layer.real(1), layer.real(2)}));
  const auto bound = [&](std::size_t i) { return builder.constant(Constant(layer.scalar(i)).reshaped({})); };
  const ValueId raised = builder.binary(Binary::max, x.value, bound(1));
  return x.with(builder.binary(Binary::min, raised, bound(2)));
}

Operand add_all(Layer& layer) {
  const std::vector<Operand> terms = layer.network.aligned(layer.present(0, layer.inputs.size()));
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0], [&](const Operand& sum, const Operand& term) {
    return sum.with(layer.builder.binary(Binary::add, sum.value, term.value));
  });
}

Operand add_bias(Layer& layer) {
  Shape channels = {-1};
  const std::string format = layer.settings.word("data_format", "NHWC");
  if (format != "NHWC" && format != "NCHW") fail("the data format {} is not supported", format);
  if (format == "NCHW") channels.resize(std::max(layer.rank(0) - 1, Index{1}), 1);
  const Operand bias{layer.builder.reshape(layer.in_file_order(1), channels)};
  const std::vector<Operand> both = layer.network.aligned({layer.input(0), bias});
  return both[0].with(layer.builder.binary(Binary::add, both[0].value, both[1].value));
}

ValueId selu(Layer& layer, ValueId x) {
  return layer.builder.with_scalar(Binary::multiply, layer.builder.add(Unary{Unary::elu, 1.6732632F}, {x}), 1.050701F);
}

ValueId softsign(Layer& layer, ValueId x) {
  return layer.builder.binary(Binary::divide, x,
                              layer.builder.with_scalar(Binary::add, unary(layer, Unary::abs, x), 1));
}

// Takes the reduced axes, each of size 1, out of a result.
Operand without_axes(Layer& layer, const Operand& x, const Shape& axes) {
  Shape shape = layer.network.shape(x);
  for (const Index axis : axes) shape[normal_axis(axis, std::ssize(shape))] = 0;
  std::erase(shape, 0);
  return {layer.builder.reshape(layer.network.in_file_order(x), shape)};
}

Index held_axis(const Layer& layer, Index axis) { return layer.input(0).held_axis(normal_axis(axis, layer.rank(0))); }

// The sum is taken in 64 bits, and the quotient rounds towards zero.
ValueId integer_mean(Builder& builder, ValueId x, const Shape& axes) {
  const DataType type = builder.type(x);
  const DataType wide = type == DataType::u64 ? type : DataType::i64;
  const ValueId sum = reduce(builder, Reduce::sum, builder.cast(x, wide), axes, true);
  const Index count = element_count(builder.shape(x)) / element_count(builder.shape(sum));
  return builder.cast(builder.binary(Binary::divide, sum, builder.constant(Constant::filled({}, wide, count))), type);
}

Operator reduction(Reduce::Kind kind) {
  return [kind](Layer& layer) {
    Shape axes = layer.integers(1);
    for (Index& axis : axes) axis = held_axis(layer, axis);
    const Operand x = layer.input(0);
    const bool is_integer_mean = kind == Reduce::mean && is_integral(layer.type(0));
    const Operand result = x.with(is_integer_mean ? integer_mean(layer.builder, x.value, axes)
                                                  : reduce(layer.builder, kind, x.value, axes, true));
    return layer.settings.flag("keep_dims") ? result : without_axes(layer, result, layer.integers(1));
  };
}

Operator position_of_extreme(bool largest) {
  return [largest](Layer& layer) {
    const Operand x = layer.input(0);
    const ValueId position = arg_extreme(layer.builder, x.value, held_axis(layer, layer.integer(1)), largest);
    return without_axes(layer, x.with(layer.builder.cast(position, layer.result_type())), {layer.integer(1)});
  };
}

std::vector<Operand> top_k(Layer& layer) {
  const Operand x = layer.input(0);
  const std::vector<ValueId> found = layer.builder.add_node(TopK{held_axis(layer, -1), layer.integer(1)}, {x.value});
  return {x.with(found[0]), x.with(layer.builder.cast(found[1], layer.result_type(1)))};
}

ValueId running_sum(Layer& layer, ValueId x) {
  const Settings& settings = layer.settings;
  return layer.builder.add(
      CumSum{held_axis(layer, layer.integer(1)), settings.flag("exclusive"), settings.flag("reverse")}, {x});
}

ValueId softmax(Layer& layer, ValueId x) {
  if (const float beta = layer.settings.real("beta", 1); beta != 1) {
    x = layer.builder.with_scalar(Binary::multiply, x, beta);
  }
  return layer.builder.add(Softmax{held_axis(layer, -1)}, {x});
}

ValueId l2_normalize(Layer& layer, ValueId x) {
  constexpr Activation kAboveZero{Activation::clamp, 1e-6F, Activation::kUnbounded};
  Builder& builder = layer.builder;
  const ValueId squares = reduce(builder, Reduce::sum, power(builder, x, 2), {held_axis(layer, -1)}, true);
  return builder.binary(Binary::divide, x, builder.activate(unary(layer, Unary::sqrt, squares), kAboveZero));
}

// The range is nudged so that zero is exactly representable. Weights are rounded to the quantised levels, as a
// converter would store them.
ValueId fake_quantize(Layer& layer, ValueId x) {
  Builder& builder = layer.builder;
  const float least = layer.has(1) ? layer.real(1) : layer.settings.real("min", -6);
  const float most = layer.has(1) ? layer.real(2) : layer.settings.real("max", 6);
  const Index bits = layer.settings.integer("num_bits", 8);
  if (bits < 2 || bits > 16) fail("it has {} bits, and not from 2 to 16", bits);
  const Index lowest = layer.settings.flag("narrow_range") ? 1 : 0;
  const Index highest = (Index{1} << bits) - 1;
  const float scale = (most - least) / static_cast<float>(highest - lowest);
  if (!std::isnormal(scale) || scale < 0) fail("its range is from {} to {}", least, most);
  const float zero = std::round(std::clamp<float>(static_cast<float>(lowest) - least / scale, lowest, highest));
  if (!layer.input(0).varies) {
    const ValueId steps = builder.with_scalar(Binary::add, builder.with_scalar(Binary::divide, x, scale), 0.5F);
    x = builder.with_scalar(Binary::multiply, unary(layer, Unary::floor, steps), scale);
  }
  return quantize(builder, x, {{scale}, {static_cast<Index>(zero)}, lowest, highest});
}

ValueId complementary_erf(Layer& layer, ValueId x) {
  const ValueId negative = layer.builder.with_scalar(Binary::multiply, unary(layer, Unary::erf, x), -1);
  return layer.builder.with_scalar(Binary::add, negative, 1);
}

std::map<std::string, OfOne> real_functions() {
  return {
      {"Cos", applying(Unary{Unary::cos})},
      {"Elu", applying(Unary{Unary::elu, 1})},
      {"Erf", applying(Unary{Unary::erf})},
      {"Erfc", complementary_erf},
      {"Exp", applying(Activation{Activation::exp})},
      {"FakeQuantWithMinMaxArgs", fake_quantize},
      {"FakeQuantWithMinMaxVars", fake_quantize},
      {"Gelu",
       [](Layer& layer, ValueId x) {
         return unary(layer, layer.settings.flag("approximate") ? Unary::gelu_tanh : Unary::gelu, x);
       }},
      {"HardSwish", applying(Activation{Activation::hard_swish, 1.0F / 6, 0.5F})},
      {"L2Normalize", l2_normalize},
      {"LeakyRelu",
       [](Layer& layer, ValueId x) {
         return layer.builder.activate(x, {Activation::leaky, layer.settings.real("alpha", 0.2F)});
       }},
      {"Log", applying(Unary{Unary::log})},
      {"LogSoftmax", [](Layer& layer, ValueId x) { return log_softmax(layer.builder, x, held_axis(layer, -1)); }},
      {"Reciprocal", applying(Unary{Unary::reciprocal})},
      {"Rsqrt", [](Layer& layer, ValueId x) { return unary(layer, Unary::reciprocal, unary(layer, Unary::sqrt, x)); }},
      {"Selu", selu},
      {"Sigmoid", applying(Activation{Activation::sigmoid})},
      {"Sin", applying(Unary{Unary::sin})},
      {"Softmax", softmax},
      {"Softplus", applying(Unary{Unary::softplus})},
      {"Softsign", softsign},
      {"Sqrt", applying(Unary{Unary::sqrt})},
      {"Tanh", applying(Activation{Activation::tanh})},
  };
}

Operators functions_of_one() {
  const Operator identity = [](Layer& layer) { return layer.input(0); };
  Operators table = {
      {"Abs", of_one(applying(Unary{Unary::abs}))},
      {"Cast", of_one(cast)},
      {"Ceil", rounding(Unary::ceil)},
      {"CheckNumerics", identity},
      {"ClipByValue", clip},
      {"EnsureShape", identity},
      {"Floor", rounding(Unary::floor)},
      {"Identity", identity},
      {"IdentityN",
       [](Layer& layer) {
         std::vector<Operand> all;
         for (std::size_t i = 0; i < layer.inputs.size(); ++i) all.push_back(layer.input(i));
         return all;
       }},
      {"LogicalNot", of_one([](Layer& layer, ValueId x) {
         return layer.builder.compare(Compare::equal, x, layer.builder.scalar_like(x, 0));
       })},
      {"Neg", of_one([](Layer& layer, ValueId x) { return layer.builder.with_scalar(Binary::multiply, x, -1); })},
      {"PlaceholderWithDefault", identity},
      {"Relu", clamping(0, Activation::kUnbounded)},
      {"Relu0To1", clamping(0, 1)},
      {"Relu6", clamping(0, 6)},
      {"ReluN1To1", clamping(-1, 1)},
      {"Round", rounding(Unary::round)},
      {"Sign", of_one(applying(Unary{Unary::sign}))},
      {"Snapshot", identity},
      {"Square", of_one([](Layer& layer, ValueId x) { return power(layer.builder, x, 2); })},
      {"StopGradient", identity},
  };
  for (const auto& [name, function] : real_functions()) table.emplace(name, in_f32(of_one(function)));
  return table;
}

}  // namespace

Operators arithmetic_operators() {
  Operators table = {
      {"Add", combining(Binary{Binary::add})},
      {"AddN", add_all},
      {"AddV2", combining(Binary{Binary::add})},
      {"All", reduction(Reduce::min)},
      {"Any", reduction(Reduce::max)},
      {"ArgMax", position_of_extreme(true)},
      {"ArgMin", position_of_extreme(false)},
      {"BiasAdd", add_bias},
      {"Cumsum", of_one(running_sum)},
      {"Div", combining(Binary{Binary::divide})},
      {"Equal", combining(Compare{Compare::equal})},
      {"FloorDiv", of_two(floor_divide)},
      {"FloorMod", combining(Modulo())},
      {"Greater", combining(Compare{Compare::greater})},
      {"GreaterEqual", combining(Compare{Compare::greater_equal})},
      {"Less", combining(Compare{Compare::less})},
      {"LessEqual", combining(Compare{Compare::less_equal})},
      {"LogicalAnd", combining(Binary{Binary::min})},
      {"LogicalOr", combining(Binary{Binary::max})},
      {"Max", reduction(Reduce::max)},
      {"Maximum", extreme(Binary::max)},
      {"Mean", reduction(Reduce::mean)},
      {"Min", reduction(Reduce::min)},
      {"Minimum", extreme(Binary::min)},
      {"Mod", combining(Modulo{.truncated = true})},
      {"Mul", of_two(multiply)},
      {"NotEqual", combining(Compare{Compare::not_equal})},
      {"Pow", of_two(raise)},
      {"Prelu", combining(Binary{Binary::prelu})},
      {"Prod", reduction(Reduce::product)},
      {"RealDiv", combining(Binary{Binary::divide})},
      {"Select", select_rows},
      {"SelectV2", select_broadcast},
      {"SquaredDifference", of_two(squared_difference)},
      {"Sub", combining(Binary{Binary::subtract})},
      {"Sum", reduction(Reduce::sum)},
      {"TopKV2", top_k},
      {"TruncateMod", combining(Modulo{.truncated = true})},
  };
  table.merge(functions_of_one());
  return table;
}

}  // namespace ridge::channels_last
