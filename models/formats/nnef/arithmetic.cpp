// Element-wise operations, reductions and matmuls.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/formats/nnef/call.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

using Origin = Network::Origin;

// The one value of an argument, if it is known now and combining it with `x` leaves the shape of that.
std::optional<float> uniform(const Call& call, std::string_view name, ValueId x) {
  if (call.term(name).is_number()) return call.scalar(name);
  const ValueId value = call.tensor(name);
  const Shape shape = call.builder.shape(value);
  if (element_count(shape) != 1 || shape.size() > call.builder.shape(x).size()) return std::nullopt;
  if (call.network.origin(value) != Origin::constants) return std::nullopt;
  return call.network.constant(value).values()[0];
}

// Synthetic values may be negative, so a root or a logarithm of a missing weight counts as another missing weight.
ValueId function_of(const Call& call, ValueId x, const std::function<ValueId()>& make) {
  return call.network.origin(x) == Origin::placeholders ? call.builder.constant(Constant(call.builder.shape(x)))
                                                        : make();
}

Primitive unary_primitive(Unary::Kind kind) {
  return single([kind](const Call& call) {
    const ValueId x = call.tensor("x");
    return function_of(call, x, [&] { return call.builder.add(Unary{kind}, {x}); });
  });
}

Primitive activation(Activation chosen) {
  return single([chosen](const Call& call) { return call.builder.activate(call.tensor("x"), chosen); });
}

Primitive binary_primitive(Binary::Kind kind) {
  return single([kind](const Call& call) {
    ValueId x = call.tensor("x");
    ValueId y = call.tensor("y");
    // Passes fold a constant that comes second.
    const bool commutes = kind == Binary::add || kind == Binary::multiply;
    if (commutes && call.network.origin(x) != Origin::inputs) std::swap(x, y);
    return combine(call.builder, kind, x, y);
  });
}

Primitive bound(Binary::Kind kind) {
  return single([kind](const Call& call) {
    const ValueId x = call.tensor("x");
    const std::optional<float> limit = uniform(call, "y", x);
    if (!limit) return combine(call.builder, kind, x, call.tensor("y"));
    return call.builder.activate(x, kind == Binary::max
                                        ? Activation{Activation::clamp, *limit, Activation::kUnbounded}
                                        : Activation{Activation::clamp, -Activation::kUnbounded, *limit});
  });
}

ValueId clamp(const Call& call) {
  const ValueId x = call.tensor("x");
  const std::optional<float> low = uniform(call, "a", x);
  const std::optional<float> high = uniform(call, "b", x);
  if (low && high && *low <= *high) return call.builder.activate(x, {Activation::clamp, *low, *high});
  const ValueId capped = combine(call.builder, Binary::min, x, call.tensor("b"));
  return combine(call.builder, Binary::max, capped, call.tensor("a"));
}

ValueId prelu(const Call& call) {
  const ValueId x = call.tensor("x");
  const std::optional<float> slope = uniform(call, "alpha", x);
  if (slope && std::isfinite(*slope)) return call.builder.activate(x, {Activation::leaky, *slope});
  return combine(call.builder, Binary::prelu, x, call.tensor("alpha"));
}

ValueId raise(const Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.tensor("x");
  if (const std::optional<float> exponent = uniform(call, "y", x)) {
    return function_of(call, x, [&] { return power(builder, x, *exponent); });
  }
  const ValueId y = call.tensor("y");
  const std::optional<float> base = uniform(call, "x", y);
  if (!base || *base <= 0) fail("it needs one constant exponent, or one positive constant base");
  return builder.activate(builder.with_scalar(Binary::multiply, y, std::log(*base)), {Activation::exp});
}

ValueId elu(const Call& call) { return call.builder.add(Unary{Unary::elu, call.scalar("alpha")}, {call.tensor("x")}); }

ValueId add_n(const Call& call) {
  std::vector<ValueId> terms = call.typed_tensors("x");
  for (ValueId& term : terms) term = call.builder.cast(term, DataType::f32);
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                         [&](ValueId sum, ValueId term) { return combine(call.builder, Binary::add, sum, term); });
}

Primitive reduction(Reduce::Kind kind) {
  return single([kind](const Call& call) {
    const bool averages = kind == Reduce::sum && call.logical("normalize");
    const ValueId x = kind == Reduce::sum ? call.tensor("input") : call.typed_tensor("input");
    return reduce(call.builder, averages ? Reduce::mean : kind, x, call.integers("axes"), true);
  });
}

ValueId softmax(const Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.tensor("x");
  const Shape axes = call.integers("axes");
  if (axes.size() == 1) return builder.add(Softmax{normal_axis(axes[0], std::ssize(builder.shape(x)))}, {x});
  const ValueId shifted = builder.binary(Binary::subtract, x, reduce(builder, Reduce::max, x, axes, true));
  const ValueId powers = builder.activate(shifted, {Activation::exp});
  return builder.binary(Binary::divide, powers, reduce(builder, Reduce::sum, powers, axes, true));
}

// The argument with a value for each channel of `input`, if it is a constant that varies no more than that.
std::optional<Constant> per_channel(const Call& call, std::string_view name, const Shape& input) {
  const ValueId value = call.tensor(name);
  const Shape shape = call.builder.shape(value);
  if (input.size() < 2 || shape.size() > input.size() || call.network.origin(value) == Origin::inputs) return {};
  const Index count = element_count(shape);
  if (count != 1 && (shape.size() < 2 || shape[1] != count || count != input[1])) return {};
  const Constant values = call.network.constant(value);
  if (values.is_placeholder()) return Constant(Shape{input[1]});
  return count == input[1] ? values : Constant::filled({input[1]}, values.values()[0]);
}

ValueId batch_normalization(const Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.tensor("input");
  const float epsilon = call.scalar("epsilon");
  std::vector<Constant> parts;
  for (const char* name : {"scale", "offset", "mean", "variance"}) {
    if (const std::optional<Constant> part = per_channel(call, name, builder.shape(x))) parts.push_back(*part);
  }
  if (parts.size() == 4) {
    if (std::ranges::any_of(parts, &Constant::is_placeholder)) parts[0] = Constant(parts[0].shape());
    return builder.batch_norm(x, {parts[0], parts[1], parts[2], parts[3], epsilon});
  }
  const ValueId variance = call.tensor("variance");
  const ValueId deviation = function_of(
      call, variance, [&] { return power(builder, builder.with_scalar(Binary::add, variance, epsilon), 0.5F); });
  ValueId y = combine(builder, Binary::subtract, x, call.tensor("mean"));
  y = combine(builder, Binary::multiply, combine(builder, Binary::divide, y, deviation), call.tensor("scale"));
  return combine(builder, Binary::add, y, call.tensor("offset"));
}

ValueId multiply_matrices(const Call& call, ValueId left, bool transpose_left, ValueId right, bool transpose_right) {
  Builder& builder = call.builder;
  const Shape shape = builder.shape(right);
  const Index rank = std::ssize(shape);
  if (rank < 2 || std::ssize(builder.shape(left)) != rank) {
    fail("its inputs of {} and {} are not matrices of one rank", shape_text(builder.shape(left)), shape_text(shape));
  }
  Shape swapped(rank);
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  if (transpose_left) left = transpose(builder, left, swapped);
  const Shape matrix = {shape[rank - 2], shape[rank - 1]};
  if (call.network.origin(right) == Origin::inputs || element_count(matrix) != element_count(shape)) {
    return matmul(builder, left, transpose_right ? transpose(builder, right, swapped) : right);
  }
  const Index output_axis = transpose_right ? 0 : 1;
  Parameters parameters = call.network.weights(right, rank - 2 + output_axis);
  parameters.weights = parameters.weights.value().reshaped(matrix).permuted({output_axis, 1 - output_axis});
  return builder.add(Gemm{matrix[output_axis]}, {left}, parameters);
}

ValueId matmul_primitive(const Call& call) {
  return multiply_matrices(call, call.tensor("A"), call.logical("transposeA"), call.tensor("B"),
                           call.logical("transposeB"));
}

ValueId linear(const Call& call) {
  Builder& builder = call.builder;
  ValueId x = call.tensor("input");
  const ValueId filter = call.tensor("filter");
  const Shape input = builder.shape(x);
  const Shape matrix = builder.shape(filter);
  // A shape may end in any number of ones, as one does after global pooling.
  if (matrix.size() == 2 && input.size() > 2 && element_count(input) == input[0] * input[1]) x = builder.flatten(x);
  if (matrix.size() == 2 && builder.shape(x).size() == 2 && call.network.origin(filter) != Origin::inputs) {
    return add_with_bias(call, Gemm{matrix[0]}, x, call.network.weights(filter, 0));
  }
  const ValueId y = multiply_matrices(call, x, false, filter, true);
  return combine(builder, Binary::add, y, call.tensor("bias"));
}

}  // namespace

Primitives arithmetic_primitives() {
  return {{"abs", unary_primitive(Unary::abs)},
          {"add", binary_primitive(Binary::add)},
          {"add_n", single(add_n)},
          {"batch_normalization", single(batch_normalization)},
          {"ceil", unary_primitive(Unary::ceil)},
          {"clamp", single(clamp)},
          {"cos", unary_primitive(Unary::cos)},
          {"div", binary_primitive(Binary::divide)},
          {"elu", single(elu)},
          {"exp", activation({Activation::exp})},
          {"floor", unary_primitive(Unary::floor)},
          {"gelu", unary_primitive(Unary::gelu)},
          {"linear", single(linear)},
          {"log", unary_primitive(Unary::log)},
          {"matmul", single(matmul_primitive)},
          {"max", bound(Binary::max)},
          {"max_reduce", reduction(Reduce::max)},
          {"min", bound(Binary::min)},
          {"min_reduce", reduction(Reduce::min)},
          {"mul", binary_primitive(Binary::multiply)},
          {"pow", single(raise)},
          {"prelu", single(prelu)},
          {"relu", activation(Activation::relu())},
          {"sigmoid", activation({Activation::sigmoid})},
          {"sign", unary_primitive(Unary::sign)},
          {"silu", activation({Activation::swish})},
          {"sin", unary_primitive(Unary::sin)},
          {"softmax", single(softmax)},
          {"softplus", unary_primitive(Unary::softplus)},
          {"sub", binary_primitive(Binary::subtract)},
          {"sum_reduce", reduction(Reduce::sum)},
          {"tanh", activation({Activation::tanh})}};
}

}  // namespace ridge::nnef
