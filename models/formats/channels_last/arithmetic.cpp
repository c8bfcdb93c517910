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

Operator of_one(const OfOne& function) {
  return [function](Layer& layer) { return layer.input(0).with(function(layer, layer.input(0).value)); };
}

Operator of_two(const OfTwo& function) {
  return [function](Layer& layer) {
    const std::vector<Operand> both = layer.network.aligned({layer.input(0), layer.input(1)});
    return both[0].with(function(layer, both[0].value, both[1].value));
  };
}

Operator applying(const Op& op) {
  return of_one([op](Layer& layer, ValueId x) { return layer.builder.add(op, {x}); });
}

Operator binary(Binary::Kind kind) {
  return of_two([kind](Layer& layer, ValueId x, ValueId y) { return layer.builder.binary(kind, x, y); });
}

ValueId unary(Layer& layer, Unary::Kind kind, ValueId x) { return layer.builder.add(Unary{kind}, {x}); }

// The value of y, if it is one number that leaves the shape of x as it is.
std::optional<float> scalar_beside(Builder& builder, ValueId x, ValueId y) {
  if (element_count(builder.shape(y)) != 1 || builder.shape(y).size() > builder.shape(x).size()) return std::nullopt;
  const std::optional<Constant> known = builder.as_constant(y);
  return known ? std::optional(known->values()[0]) : std::nullopt;
}

ValueId truncated(Layer& layer, ValueId x) {
  const ValueId size = unary(layer, Unary::floor, unary(layer, Unary::abs, x));
  return layer.builder.binary(Binary::multiply, unary(layer, Unary::sign, x), size);
}

ValueId rounded_as_result(Layer& layer, ValueId x) {
  return layer.settings.result == ElementKind::integer ? truncated(layer, x) : x;
}

ValueId cast(Layer& layer, ValueId x) {
  if (layer.settings.result == ElementKind::boolean) return unary(layer, Unary::abs, unary(layer, Unary::sign, x));
  if (layer.settings.source == ElementKind::real) return rounded_as_result(layer, x);
  const std::optional<Range>& source = layer.settings.source_range;
  const std::optional<Range>& target = layer.settings.result_range;
  const bool fits = !target || layer.settings.source == ElementKind::boolean ||
                    (source && source->begin >= target->begin && source->end <= target->end);
  return fits ? x : wrap_integers(layer.builder, x, *target);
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

ValueId divide(Layer& layer, ValueId x, ValueId y) {
  return rounded_as_result(layer, layer.builder.binary(Binary::divide, x, y));
}

ValueId floor_divide(Layer& layer, ValueId x, ValueId y) {
  return unary(layer, Unary::floor, layer.builder.binary(Binary::divide, x, y));
}

ValueId floor_modulo(Layer& layer, ValueId x, ValueId y) {
  const ValueId whole = layer.builder.binary(Binary::multiply, floor_divide(layer, x, y), y);
  return layer.builder.binary(Binary::subtract, x, whole);
}

ValueId squared_difference(Layer& layer, ValueId x, ValueId y) {
  return power(layer.builder, layer.builder.binary(Binary::subtract, x, y), 2);
}

ValueId raise(Layer& layer, ValueId x, ValueId y) {
  const std::optional<float> exponent = scalar_beside(layer.builder, x, y);
  if (!exponent) fail("its exponent must be one constant");
  return power(layer.builder, x, *exponent);
}

// True is 1 and false is 0.
ValueId negation(Layer& layer, ValueId x) { return layer.builder.activate(x, {Activation::hard_sigmoid, -1, 1}); }

enum class Relation { greater, less, unequal };

Operator comparison(Relation relation, bool negated) {
  return of_two([=](Layer& layer, ValueId x, ValueId y) {
    if (relation == Relation::less) std::swap(x, y);
    const ValueId sign = unary(layer, Unary::sign, layer.builder.binary(Binary::subtract, x, y));
    const ValueId holds = relation == Relation::unequal ? unary(layer, Unary::abs, sign)
                                                        : layer.builder.activate(sign, Activation::relu());
    return negated ? negation(layer, holds) : holds;
  });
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
  return layer.input(0).with(
      layer.builder.activate(layer.input(0).value, {Activation::clamp, layer.real(1), layer.real(2)}));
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

Operator reduction(Reduce::Kind kind) {
  return [kind](Layer& layer) {
    Shape axes = layer.integers(1);
    for (Index& axis : axes) axis = held_axis(layer, axis);
    Operand result = layer.input(0).with(reduce(layer.builder, kind, layer.input(0).value, axes, true));
    if (kind == Reduce::mean) result.value = rounded_as_result(layer, result.value);
    return layer.settings.flag("keep_dims") ? result : without_axes(layer, result, layer.integers(1));
  };
}

// The least of the positions, once all but those of the extreme value have been moved past the end.
Operator position_of(Reduce::Kind kind) {
  return [kind](Layer& layer) {
    Builder& builder = layer.builder;
    const ValueId x = layer.input(0).value;
    const Index axis = held_axis(layer, layer.integer(1));
    Shape line(layer.rank(0), 1);
    line[axis] = builder.shape(x)[axis];
    const ValueId positions = builder.constant(
        Constant(line, [](Index first, std::span<float> values) { std::iota(values.begin(), values.end(), first); }));
    const ValueId gap = builder.binary(Binary::subtract, x, reduce(builder, kind, x, {axis}, true));
    const auto past_end = static_cast<float>(kind == Reduce::max ? -line[axis] : line[axis]);
    const ValueId moves = builder.with_scalar(Binary::multiply, unary(layer, Unary::sign, gap), past_end);
    const ValueId least = reduce(builder, Reduce::min, builder.binary(Binary::add, moves, positions), {axis}, true);
    return without_axes(layer, layer.input(0).with(least), {layer.integer(1)});
  };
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

Operators functions_of_one() {
  const Operator identity = [](Layer& layer) { return layer.input(0); };
  return {
      {"Abs", applying(Unary{Unary::abs})},
      {"Cast", of_one(cast)},
      {"Ceil", applying(Unary{Unary::ceil})},
      {"CheckNumerics", identity},
      {"ClipByValue", clip},
      {"Cos", applying(Unary{Unary::cos})},
      {"Elu", applying(Unary{Unary::elu, 1})},
      {"EnsureShape", identity},
      {"Erf", applying(Unary{Unary::erf})},
      {"Erfc", of_one([](Layer& layer, ValueId x) {
         const ValueId negative = layer.builder.with_scalar(Binary::multiply, unary(layer, Unary::erf, x), -1);
         return layer.builder.with_scalar(Binary::add, negative, 1);
       })},
      {"Exp", applying(Activation{Activation::exp})},
      {"FakeQuantWithMinMaxArgs", of_one(fake_quantize)},
      {"FakeQuantWithMinMaxVars", of_one(fake_quantize)},
      {"Floor", applying(Unary{Unary::floor})},
      {"Gelu", of_one([](Layer& layer, ValueId x) {
         return unary(layer, layer.settings.flag("approximate") ? Unary::gelu_tanh : Unary::gelu, x);
       })},
      {"HardSwish", applying(Activation{Activation::hard_swish, 1.0F / 6, 0.5F})},
      {"Identity", identity},
      {"IdentityN",
       [](Layer& layer) {
         std::vector<Operand> all;
         for (std::size_t i = 0; i < layer.inputs.size(); ++i) all.push_back(layer.input(i));
         return all;
       }},
      {"L2Normalize", of_one(l2_normalize)},
      {"LeakyRelu", of_one([](Layer& layer, ValueId x) {
         return layer.builder.activate(x, {Activation::leaky, layer.settings.real("alpha", 0.2F)});
       })},
      {"Log", applying(Unary{Unary::log})},
      {"LogSoftmax",
       of_one([](Layer& layer, ValueId x) { return log_softmax(layer.builder, x, held_axis(layer, -1)); })},
      {"LogicalNot", of_one(negation)},
      {"Neg", of_one([](Layer& layer, ValueId x) { return layer.builder.with_scalar(Binary::multiply, x, -1); })},
      {"PlaceholderWithDefault", identity},
      {"Reciprocal", applying(Unary{Unary::reciprocal})},
      {"Relu", applying(Activation::relu())},
      {"Relu0To1", applying(Activation{Activation::clamp, 0, 1})},
      {"Relu6", applying(Activation{Activation::clamp, 0, 6})},
      {"ReluN1To1", applying(Activation{Activation::clamp, -1, 1})},
      {"Round", applying(Unary{Unary::round})},
      {"Rsqrt",
       of_one([](Layer& layer, ValueId x) { return unary(layer, Unary::reciprocal, unary(layer, Unary::sqrt, x)); })},
      {"Selu", of_one(selu)},
      {"Sigmoid", applying(Activation{Activation::sigmoid})},
      {"Sign", applying(Unary{Unary::sign})},
      {"Sin", applying(Unary{Unary::sin})},
      {"Snapshot", identity},
      {"Softmax", of_one(softmax)},
      {"Softplus", applying(Unary{Unary::softplus})},
      {"Softsign", of_one(softsign)},
      {"Sqrt", applying(Unary{Unary::sqrt})},
      {"Square", of_one([](Layer& layer, ValueId x) { return power(layer.builder, x, 2); })},
      {"StopGradient", identity},
      {"Tanh", applying(Activation{Activation::tanh})},
  };
}

}  // namespace

Operators arithmetic_operators() {
  Operators table = {
      {"Add", binary(Binary::add)},
      {"AddN", add_all},
      {"AddV2", binary(Binary::add)},
      {"ArgMax", position_of(Reduce::max)},
      {"ArgMin", position_of(Reduce::min)},
      {"BiasAdd", add_bias},
      {"Div", of_two(divide)},
      {"Equal", comparison(Relation::unequal, true)},
      {"FloorDiv", of_two(floor_divide)},
      {"FloorMod", of_two(floor_modulo)},
      {"Greater", comparison(Relation::greater, false)},
      {"GreaterEqual", comparison(Relation::less, true)},
      {"Less", comparison(Relation::less, false)},
      {"LessEqual", comparison(Relation::greater, true)},
      {"LogicalAnd", binary(Binary::min)},
      {"LogicalOr", binary(Binary::max)},
      {"Max", reduction(Reduce::max)},
      {"Maximum", extreme(Binary::max)},
      {"Mean", reduction(Reduce::mean)},
      {"Min", reduction(Reduce::min)},
      {"Minimum", extreme(Binary::min)},
      {"Mul", of_two(multiply)},
      {"NotEqual", comparison(Relation::unequal, false)},
      {"Pow", of_two(raise)},
      {"Prelu", binary(Binary::prelu)},
      {"Prod", reduction(Reduce::product)},
      {"RealDiv", of_two(divide)},
      {"Select", select_rows},
      {"SelectV2", select_broadcast},
      {"SquaredDifference", of_two(squared_difference)},
      {"Sub", binary(Binary::subtract)},
      {"Sum", reduction(Reduce::sum)},
  };
  table.merge(functions_of_one());
  return table;
}

}  // namespace ridge::channels_last
