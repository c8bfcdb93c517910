// Arithmetic between blobs, and reductions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

// An operand of lower rank lines up with the outer axes, unless it is a vector that fits only the innermost.
ValueId combine(Builder& builder, Binary::Kind kind, ValueId x, ValueId y) {
  const auto raised = [&](ValueId value, const Shape& other) {
    Shape shape = builder.shape(value);
    if (shape.size() >= other.size() || shape.size() < 2) return value;
    const bool innermost = shape.size() == 2 && shape[1] != other[1];
    shape.insert(innermost ? shape.begin() + 1 : shape.end(), other.size() - shape.size(), 1);
    return builder.reshape(value, shape);
  };
  const ValueId first = raised(x, builder.shape(y));
  return builder.binary(kind, first, raised(y, builder.shape(x)));
}

std::optional<float> as_number(Builder& builder, ValueId x) {
  if (element_count(builder.shape(x)) != 1) return std::nullopt;
  const std::optional<Constant> known = builder.as_constant(x);
  return known ? std::optional(known->values()[0]) : std::nullopt;
}

ValueId raise(Builder& builder, ValueId base, ValueId exponent) {
  if (const std::optional<float> number = as_number(builder, exponent); number && !builder.shape(base).empty()) {
    return power(builder, base, *number);
  }
  const float number = as_number(builder, base).value_or(0);
  if (number <= 0) fail("a power needs one constant for its exponent, or a positive one for its base");
  return builder.activate(builder.with_scalar(Binary::multiply, exponent, std::log(number)), {Activation::exp});
}

ValueId binary_op(Layer& layer) {
  constexpr std::array kKinds = {Binary::add,    Binary::subtract, Binary::multiply,
                                 Binary::divide, Binary::max,      Binary::min};
  constexpr Index kPower = 6;
  constexpr Index kFloorDivide = 15;
  static const std::map<Index, Index> reversals = {{7, 1}, {8, 3}, {9, kPower}, {16, kFloorDivide}};
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const float scalar = s.real(2);
  ValueId x = layer.input();
  ValueId y = s.flag(1) ? builder.constant(Constant::filled({}, scalar)) : layer.input(1);
  Index type = s.integer(0);
  if (reversals.contains(type)) {
    type = reversals.at(type);
    std::swap(x, y);
  }
  if (type == kPower) return raise(builder, x, y);
  if (type == kFloorDivide) return builder.add(Unary{Unary::floor}, {combine(builder, Binary::divide, x, y)});
  if (!Range{0, std::ssize(kKinds)}.contains(type)) fail("its operation {} is not supported", type);
  return combine(builder, kKinds[type], x, y);
}

ValueId eltwise(Layer& layer) {
  constexpr std::array kKinds = {Binary::multiply, Binary::add, Binary::max};
  const Index type = layer.settings.integer(0);
  if (type < 0 || type >= std::ssize(kKinds)) fail("its operation {} is not supported", type);
  const std::vector<float> factors = layer.settings.reals(1);
  const auto term = [&](std::size_t i) {
    const bool plain = kKinds[type] != Binary::add || i >= factors.size() || factors[i] == 1;
    return plain ? layer.input(i) : layer.builder.with_scalar(Binary::multiply, layer.input(i), factors[i]);
  };
  ValueId result = term(0);
  for (std::size_t i = 1; i < layer.inputs.size(); ++i)
    result = layer.builder.add(Binary{kKinds[type]}, {result, term(i)});
  return result;
}

ValueId scale(Layer& layer) {
  const std::vector<Constant>& arrays = layer.stored.arrays;
  if (arrays.empty()) return combine(layer.builder, Binary::multiply, layer.input(), layer.input(1));
  const ValueId scaled = layer.builder.per_channel(Binary::multiply, layer.input(), arrays[0]);
  return arrays.size() > 1 ? layer.builder.per_channel(Binary::add, scaled, arrays[1]) : scaled;
}

ValueId gated_linear_unit(Layer& layer) {
  Builder& builder = layer.builder;
  const Index axis = layer.axis(layer.settings.integer(0));
  const Index half = layer.shape()[axis] / 2;
  const ValueId gate = builder.activate(slice(builder, layer.input(), axis, half, 2 * half), {Activation::sigmoid});
  return builder.binary(Binary::multiply, slice(builder, layer.input(), axis, 0, half), gate);
}

Shape reduced_axes(Layer& layer) {
  Settings& s = layer.settings;
  Shape axes = s.integers(3);
  const bool leave_out_batch = s.flag(5);
  if (s.flag(1, true)) {
    axes.resize(layer.rank() - 1);
    std::iota(axes.begin(), axes.end(), 1);
    return axes;
  }
  for (Index& axis : axes) axis = layer.axis(axis);
  std::ranges::sort(axes);
  if (!leave_out_batch && axes != Shape{2, 3}) fail("it is too old for ncnn, which changed its axes since");
  return axes;
}

ValueId reduction(Layer& layer) {
  enum Operation { sum, absolute_sum, square_sum, mean, max, min, product, l1, l2, log_sum, log_sum_exp };
  static const std::map<Index, Reduce::Kind> other_than_sums = {
      {mean, Reduce::mean}, {max, Reduce::max}, {min, Reduce::min}, {product, Reduce::product}};
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Index type = s.integer(0);
  if (type < sum || type > log_sum_exp) fail("its operation {} is not supported", type);
  ValueId x = layer.input();
  if (type == absolute_sum || type == l1) x = builder.add(Unary{Unary::abs}, {x});
  if (type == square_sum || type == l2) x = power(builder, x, 2);
  if (type == log_sum_exp) x = builder.activate(x, {Activation::exp});
  const Reduce::Kind kind = other_than_sums.contains(type) ? other_than_sums.at(type) : Reduce::sum;
  x = reduce(builder, kind, x, reduced_axes(layer), s.flag(4));
  if (builder.shape(x).size() == 1) x = builder.flatten(x);
  if (type == l2) x = builder.add(Unary{Unary::sqrt}, {x});
  if (type == log_sum || type == log_sum_exp) x = builder.add(Unary{Unary::log}, {x});
  return s.real(2, 1) == 1 ? x : builder.with_scalar(Binary::multiply, x, s.real(2));
}

}  // namespace

LayerTable arithmetic_layers() {
  return {
      {"Bias", +[](Layer& l) { return l.builder.per_channel(Binary::add, l.input(), l.stored.arrays[0]); }},
      {"BinaryOp", binary_op},
      {"CumulativeSum", +[](Layer& l) { return l.builder.add(CumSum{l.axis(l.settings.integer(0))}, {l.input()}); }},
      {"Eltwise", eltwise},
      {"GLU", gated_linear_unit},
      {"MemoryData", +[](Layer& l) { return l.builder.constant(l.stored.arrays[0]); }},
      {"Reduction", reduction},
      {"Scale", scale},
  };
}

}  // namespace ridge::ncnn
