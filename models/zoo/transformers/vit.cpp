#include <fmt/core.h>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"
#include "models/zoo/transformers/blocks.h"

namespace ridge::networks {
namespace {

constexpr Index kHeadFeatures = 64;

// From an image of patches to [batch, tokens, features], with the class's token first.
ValueId embed(Builder& builder, ValueId patches) {
  const Index batch = builder.shape(patches)[0];
  const Index width = builder.shape(patches)[1];
  const auto learned = [&](Index tokens) { return builder.constant(Constant(Shape{1, tokens, width})); };
  const ValueId rows = transpose(builder, builder.reshape(patches, {batch, width, -1}), {0, 2, 1});
  const ValueId tokens = builder.add(Concat{1}, {broadcast(builder, learned(1), {batch, 1, 1}), rows});
  return builder.binary(Binary::add, tokens, learned(builder.shape(tokens)[1]));
}

Layer self_attention(const Layer& x, const std::string& name) {
  const Layer query = x.linear(name + "/query", x.features());
  const Layer key = x.linear(name + "/key", x.features());
  return attend(name + "/heads", x.features() / kHeadFeatures, query, key, x.linear(name + "/value", x.features()));
}

// The same with the scale as a multiplication, which folds into the query's weights.
Layer prescaled_attention(const Layer& x, const std::string& name) {
  constexpr float kScoreScale = 0.125F;
  const Index heads = x.features() / kHeadFeatures;
  const Layer key = x.linear(name + "/key", x.features());
  const Layer value = x.linear(name + "/value", x.features());
  return x.linear(name + "/query", x.features()).then(name + "/heads", [&](Builder& builder, ValueId query) {
    const ValueId scaled = builder.with_scalar(Binary::multiply, query, kScoreScale);
    return builder.add(Attention{heads, heads}, {scaled, key.value(), value.value()});
  });
}

Layer vision_transformer(const Layer& image, Index width, const Mixer& mix) {
  constexpr Index kPatch = 16;
  constexpr float kEpsilon = 1e-6F;
  Layer x = image.conv("patches", width, kPatch, {.stride = kPatch, .pad = 0}).then("tokens", embed);
  for (int i = 1; i <= 12; ++i) x = pre_norm_block(x, fmt::format("block{}", i), kEpsilon, mix);
  return x.layer_norm("norm", kEpsilon).then("class_token", Slice{.axis = 1}).dense("head", 1000);
}

}  // namespace

Layer vit_b16(const Layer& image) { return vision_transformer(image, 768, prescaled_attention); }
Layer vit_base(const Layer& image) { return vision_transformer(image, 768, self_attention); }
Layer deit_tiny(const Layer& image) { return vision_transformer(image, 192, self_attention); }

}  // namespace ridge::networks
