#include "models/formats/darknet/activations.h"

#include <map>

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge::darknet {
namespace {

ValueId divide_by_sum(Builder& builder, ValueId x, Index axis) {
  constexpr float kEpsilon = 1e-4F;
  const ValueId sum = builder.with_scalar(Binary::add, reduce(builder, Reduce::sum, x, {axis}, true), kEpsilon);
  return builder.binary(Binary::divide, x, sum);
}

// A line through the origin with one slope between `low` and `high`, and another outside.
ValueId piecewise_linear(Builder& builder, ValueId x, float low, float high, float inside, float outside) {
  const ValueId middle = times(builder, builder.activate(x, {Activation::clamp, low, high}), inside - outside);
  return builder.binary(Binary::add, middle, times(builder, x, outside));
}

// Flat from each even number to the next odd one, and then rising by 1.
ValueId stair(Builder& builder, ValueId x) {
  const ValueId step = builder.add(Unary{Unary::floor}, {times(builder, x, 0.5F)});
  const ValueId past_even = builder.binary(Binary::subtract, x, times(builder, step, 2));
  return builder.binary(Binary::add, step, builder.activate(past_even, {Activation::hard_sigmoid, 1, -1}));
}

const std::map<std::string, Op>& single_operators() {
  static const std::map<std::string, Op> single = {
      {"elu", Unary{Unary::elu, 1}},
      {"gelu", Unary{Unary::gelu_tanh}},
      {"hard_mish", Activation{Activation::hard_swish, 0.5F, 1}},
      {"hardtan", Activation{Activation::clamp, -1, 1}},
      {"leaky", Activation{Activation::leaky, 0.1F}},
      {"logistic", Activation{Activation::sigmoid}},
      {"mish", Unary{Unary::mish}},
      {"relie", Activation{Activation::leaky, 0.01F}},
      {"relu", Activation::relu()},
      {"relu6", Activation{Activation::clamp, 0, 6}},
      {"revleaky", Activation{Activation::leaky, 0.1F}},
      {"swish", Activation{Activation::swish}},
      {"tanh", Activation{Activation::tanh}},
  };
  return single;
}

}  // namespace

ValueId times(Builder& builder, ValueId x, float factor) {
  return factor != 1 ? builder.with_scalar(Binary::multiply, x, factor) : x;
}

ValueId relu_normalize(Builder& builder, ValueId x, Index axis) {
  return divide_by_sum(builder, builder.activate(x, Activation::relu()), axis);
}

ValueId softmax_normalize(Builder& builder, ValueId x, Index axis) {
  const ValueId lowered = builder.binary(Binary::subtract, x, reduce(builder, Reduce::max, x, {axis}, true));
  return divide_by_sum(builder, builder.activate(lowered, {Activation::exp}), axis);
}

ValueId activate(Builder& builder, ValueId x, const std::string& name) {
  const std::map<std::string, Op>& single = single_operators();
  if (name == "linear") return x;
  if (single.contains(name)) return builder.add(single.at(name), {x});
  if (name == "lhtan") return piecewise_linear(builder, x, 0, 1, 1, 0.001F);
  if (name == "loggy") return builder.activate(times(builder, x, 0.5F), {Activation::tanh});
  if (name == "normalize_channels") return relu_normalize(builder, x, 1);
  if (name == "normalize_channels_softmax") return divide_by_sum(builder, builder.activate(x, {Activation::exp}), 1);
  if (name == "normalize_channels_softmax_maxval") return softmax_normalize(builder, x, 1);
  if (name == "plse") return builder.with_scalar(Binary::add, piecewise_linear(builder, x, -4, 4, 0.125F, 0.01F), 0.5F);
  if (name == "ramp") return piecewise_linear(builder, x, 0, Activation::kUnbounded, 1.1F, 0.1F);
  if (name == "selu") return times(builder, builder.add(Unary{Unary::elu, 1.6732F}, {x}), 1.0507F);
  if (name == "stair") return stair(builder, x);
  fail("its activation '{}' is not one of Darknet's", name);
}

std::optional<std::string> activation_name(const Op& op) {
  for (const auto& [name, known] : single_operators()) {
    if (known.index() == op.index() && op_attributes(known) == op_attributes(op)) return name;
  }
  return std::nullopt;
}

}  // namespace ridge::darknet
