// Functions of each element of one blob.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "graphs/ir/decompositions.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

ValueId affine(Builder& builder, ValueId x, float scale, float shift = 0) {
  if (scale != 1) x = builder.with_scalar(Binary::multiply, x, scale);
  return shift == 0 ? x : builder.with_scalar(Binary::add, x, shift);
}

// Exp, Log and Power first scale and shift their input.
ValueId scaled_input(Layer& layer) {
  return affine(layer.builder, layer.input(), layer.settings.real(1, 1), layer.settings.real(2));
}

float log_of_base(Layer& layer) {
  const float base = layer.settings.real(0, -1);
  if (base != -1 && base <= 0) fail("its base of {} is not positive", base);
  return base == -1 ? 1 : std::log(base);
}

// 1 where x is over the threshold, and else 0.
ValueId exceeds(Builder& builder, ValueId x, float threshold) {
  return builder.activate(builder.add(Unary{Unary::sign}, {affine(builder, x, 1, -threshold)}), Activation::relu());
}

template <Unary::Kind Kind>
ValueId unary(Layer& layer) {
  return layer.builder.add(Unary{Kind}, {layer.input()});
}

template <Activation::Kind Kind>
ValueId activation(Layer& layer) {
  return layer.builder.activate(layer.input(), {Kind});
}

template <Activation::Kind Kind>
ValueId hard_activation(Layer& layer) {
  return layer.builder.activate(layer.input(), {Kind, layer.settings.real(0, 0.2F), layer.settings.real(1, 0.5F)});
}

ValueId clip(Layer& layer) {
  Settings& s = layer.settings;
  return layer.builder.activate(layer.input(), {Activation::clamp, s.real(0, -FLT_MAX), s.real(1, FLT_MAX)});
}

ValueId relu(Layer& layer) {
  const float slope = layer.settings.real(0);
  return layer.builder.activate(layer.input(), slope == 0 ? Activation::relu() : Activation{Activation::leaky, slope});
}

ValueId elu(Layer& layer) {
  return layer.builder.add(Unary{Unary::elu, layer.settings.real(0, 0.1F)}, {layer.input()});
}

ValueId selu(Layer& layer) {
  const ValueId y = layer.builder.add(Unary{Unary::elu, layer.settings.real(0, 1.67326324F)}, {layer.input()});
  return affine(layer.builder, y, layer.settings.real(1, 1.050700987F));
}

ValueId celu(Layer& layer) {
  Builder& builder = layer.builder;
  const float alpha = layer.settings.real(0, 1);
  if (alpha <= 0) fail("its alpha of {} is not positive", alpha);
  return affine(builder, builder.add(Unary{Unary::elu, 1}, {affine(builder, layer.input(), 1 / alpha)}), alpha);
}

ValueId gelu(Layer& layer) {
  return layer.settings.flag(0) ? unary<Unary::gelu_tanh>(layer) : unary<Unary::gelu>(layer);
}

ValueId exponential(Layer& layer) {
  const ValueId x = scaled_input(layer);
  return layer.builder.activate(affine(layer.builder, x, log_of_base(layer)), {Activation::exp});
}

ValueId logarithm(Layer& layer) {
  const ValueId y = layer.builder.add(Unary{Unary::log}, {scaled_input(layer)});
  return affine(layer.builder, y, 1 / log_of_base(layer));
}

ValueId shrink(Layer& layer) {
  Builder& builder = layer.builder;
  const ValueId kept = exceeds(builder, unary<Unary::abs>(layer), layer.settings.real(1, 0.5F));
  const ValueId pull = affine(builder, unary<Unary::sign>(layer), layer.settings.real(0));
  return builder.binary(Binary::multiply, builder.binary(Binary::subtract, layer.input(), pull), kept);
}

// The converter darknet2ncnn adds this layer, with Darknet's own numbers for activations.
ValueId darknet_activation(Layer& layer) {
  static const std::map<Index, Activation> activations = {
      {0, {Activation::sigmoid}}, {1, Activation::relu()}, {2, {Activation::leaky, 0.01F}},
      {3, {Activation::none}},    {5, {Activation::tanh}}, {7, {Activation::leaky, 0.1F}}};
  const Index type = layer.settings.integer(0);
  if (!activations.contains(type)) fail("its activation type {} is not supported", type);
  return layer.builder.activate(layer.input(), activations.at(type));
}

ValueId unary_op(Layer& layer) {
  static const std::map<Index, Unary::Kind> direct = {
      {0, Unary::abs}, {2, Unary::floor}, {3, Unary::ceil},        {5, Unary::sqrt},   {8, Unary::log},
      {9, Unary::sin}, {10, Unary::cos},  {15, Unary::reciprocal}, {18, Unary::round}, {20, Unary::sign}};
  enum Composed { negate = 1, square = 4, rsqrt = 6, exp = 7, tan = 11, tanh = 16, log10 = 17, truncate = 19 };
  Builder& builder = layer.builder;
  const Index type = layer.settings.integer(0);
  if (direct.contains(type)) return builder.add(Unary{direct.at(type)}, {layer.input()});
  switch (type) {
    case negate: return affine(builder, layer.input(), -1);
    case square: return power(builder, layer.input(), 2);
    case rsqrt: return power(builder, unary<Unary::sqrt>(layer), -1);
    case exp: return activation<Activation::exp>(layer);
    case tan: return builder.add(Binary{Binary::divide}, {unary<Unary::sin>(layer), unary<Unary::cos>(layer)});
    case tanh: return activation<Activation::tanh>(layer);
    case log10: return affine(builder, unary<Unary::log>(layer), std::numbers::log10e_v<float>);
    case truncate:
      return builder.add(Binary{Binary::multiply},
                         {builder.add(Unary{Unary::floor}, {unary<Unary::abs>(layer)}), unary<Unary::sign>(layer)});
    default: fail("its operation {} is not supported", type);
  }
}

}  // namespace

LayerTable activation_layers() {
  return {
      {"AbsVal", unary<Unary::abs>},
      {"BNLL", unary<Unary::softplus>},
      {"CELU", celu},
      {"Clip", clip},
      {"DarknetActivation", darknet_activation},
      {"Dropout", +[](Layer& l) { return affine(l.builder, l.input(), l.settings.real(0, 1)); }},
      {"ELU", elu},
      {"Erf", unary<Unary::erf>},
      {"Exp", exponential},
      {"GELU", gelu},
      {"HardSigmoid", hard_activation<Activation::hard_sigmoid>},
      {"HardSwish", hard_activation<Activation::hard_swish>},
      {"Log", logarithm},
      {"Mish", unary<Unary::mish>},
      {"PReLU", +[](Layer& l) { return l.builder.per_channel(Binary::prelu, l.input(), l.stored.arrays[0]); }},
      {"Power", +[](Layer& l) { return power(l.builder, scaled_input(l), l.settings.real(0, 1)); }},
      {"ReLU", relu},
      {"SELU", selu},
      {"Shrink", shrink},
      {"Sigmoid", activation<Activation::sigmoid>},
      {"Softplus", unary<Unary::softplus>},
      {"Swish", activation<Activation::swish>},
      {"TanH", activation<Activation::tanh>},
      {"Threshold", +[](Layer& l) { return exceeds(l.builder, l.input(), l.settings.real(0)); }},
      {"UnaryOp", unary_op},
  };
}

}  // namespace ridge::ncnn
