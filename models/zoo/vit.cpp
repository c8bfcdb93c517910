#include <fmt/core.h>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

constexpr Index kPatch = 16;
constexpr Index kWidth = 768;
constexpr Index kHeads = 12;
constexpr float kScoreScale = 0.125F;  // for heads of 64 features

ValueId learned(Builder& builder, Index tokens) { return builder.constant(Constant(Shape{1, tokens, kWidth})); }

// From an image of patches to [batch, tokens, features], with the class's token first.
ValueId embed(Builder& builder, ValueId patches) {
  const Index batch = builder.shape(patches)[0];
  const ValueId rows = transpose(builder, builder.reshape(patches, {batch, kWidth, -1}), {0, 2, 1});
  const ValueId tokens = builder.add(Concat{1}, {broadcast(builder, learned(builder, 1), {batch, 1, 1}), rows});
  return builder.binary(Binary::add, tokens, learned(builder, builder.shape(tokens)[1]));
}

ValueId normalize(Builder& builder, ValueId x) {
  const ValueId scale = learned(builder, 1);
  return layer_norm(builder, x, 2, 1e-6F, scale, learned(builder, 1));
}

Layer self_attention(const Layer& x, const std::string& name) {
  const Layer key = x.linear(name + "/key", kWidth);
  const Layer value = x.linear(name + "/value", kWidth);
  const Layer mixed = x.linear(name + "/query", kWidth).then(name + "/heads", [&](Builder& builder, ValueId query) {
    // Here the scale folds into the query's weights, and so costs nothing.
    const ValueId scaled = builder.with_scalar(Binary::multiply, query, kScoreScale);
    return builder.add(Attention{kHeads, kHeads}, {scaled, key.value(), value.value()});
  });
  return mixed.linear(name + "/out", kWidth);
}

Layer encoder(Layer x, const std::string& name) {
  x = x.plus(name + "/attended", self_attention(x.then(name + "/norm1", normalize), name + "/attention"));
  const Layer hidden = x.then(name + "/norm2", normalize).linear(name + "/fc1", 4 * kWidth);
  return x.plus(name, hidden.then(name + "/gelu", Unary{Unary::gelu}).linear(name + "/fc2", kWidth));
}

}  // namespace

Layer vit_b16(Layer x) {
  x = x.conv("patches", kWidth, kPatch, {.stride = kPatch, .pad = 0}).then("tokens", embed);
  for (int i = 1; i <= 12; ++i) x = encoder(x, fmt::format("block{}", i));
  return x.then("norm", normalize).then("class_token", Slice{.axis = 1}).dense("head", 1000);
}

}  // namespace ridge::networks
