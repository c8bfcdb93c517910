#include <fmt/core.h>

#include <string>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"
#include "models/zoo/transformers/blocks.h"

namespace ridge::networks {
namespace {

constexpr Index kVocabulary = 30522;

Layer look_up(const Layer& indices, const std::string& name, Index rows, Index features) {
  return indices.then(name, [&](Builder& builder, ValueId x) {
    return gather_at(builder, builder.constant(Constant(Shape{rows, features})), 0, x);
  });
}

Layer add_positions_and_types(const Layer& words, const Layer& token_types) {
  const Layer placed = add_positions(words, "embeddings/positions", 512);
  return placed.plus("embeddings/sum", look_up(token_types, "embeddings/types", 2, words.features()));
}

// What is added to the scores of each key. BERT's own code has this number, which f16 can hold.
Layer key_mask(const Layer& attention_mask) {
  return attention_mask.then("mask", [](Builder& builder, ValueId mask) {
    const auto number = [&](float value) { return builder.constant(Constant::filled({1}, value)); };
    const ValueId seen = number(0);
    return select(builder, builder.reshape(mask, {builder.shape(mask)[0], 1, 1, -1}), seen, number(-10000));
  });
}

Outputs with_pooler(const Layer& x) {
  const Layer first = x.then("pooler/first_token", Slice{.axis = 1}).dense("pooler/dense", x.features());
  return {x.named("last_hidden_state"), first.activate({Activation::tanh}).named("pooler_output")};
}

// The attention, and the linear layer after it.
Layer masked_attention(const std::string& name, Index heads, const Layer& x, const Layer& for_values,
                       const Layer& mask) {
  const Layer query = x.linear(name + "/query", x.features());
  const Layer key = x.linear(name + "/key", x.features());
  const Layer value = for_values.linear(name + "/value", x.features());
  return attend(name + "/heads", heads, query, key, value, mask).linear(name + "/out", x.features());
}

// MobileBERT has a scale and a shift where BERT has a layer norm.
Layer no_norm(const Layer& x) {
  return x.then(x.name() + "_norm", [&](Builder& builder, ValueId y) {
    for (const Binary::Kind kind : {Binary::multiply, Binary::add}) {
      y = builder.binary(kind, y, builder.constant(Constant(Shape{x.features()})));
    }
    return y;
  });
}

// Each token's embedding, between those of the next and of the one before.
ValueId trigrams(Builder& builder, ValueId words) {
  const Index tokens = builder.shape(words)[1];
  const ValueId padded = pad(builder, words, {0, 1, 0}, {0, 1, 0});
  const ValueId next = builder.add(Slice{1, 2, tokens}, {padded});
  return builder.add(Concat{2}, {next, words, builder.add(Slice{1, 0, tokens}, {padded})});
}

Layer bottleneck_block(const Layer& x, const std::string& name, const Layer& mask) {
  constexpr Index kNarrow = 128;
  Layer y = no_norm(x.linear(name + "/bottleneck", kNarrow));
  const Layer shared = no_norm(x.linear(name + "/attention/bottleneck", kNarrow));
  y = no_norm(y.plus(name + "/attended", masked_attention(name + "/attention", 4, shared, x, mask)));
  for (int i = 1; i <= 4; ++i) {
    const std::string part = fmt::format("{}/ffn{}", name, i);
    y = no_norm(y.plus(part, y.linear(part + "/fc1", 4 * kNarrow).relu().linear(part + "/fc2", kNarrow)));
  }
  return no_norm(x.plus(name, y.linear(name + "/expand", x.features())));
}

}  // namespace

Outputs bert_base(const Inputs& text) {
  constexpr float kEpsilon = 1e-12F;
  const Layer mask = key_mask(text[1]);
  Layer x = add_positions_and_types(look_up(text[0], "embeddings/words", kVocabulary, 768), text[2]);
  x = x.layer_norm("embeddings/norm", kEpsilon);
  for (int i = 1; i <= 12; ++i) {
    const std::string name = fmt::format("block{}", i);
    x = x.plus(name + "/attended", masked_attention(name + "/attention", 12, x, x, mask));
    x = x.layer_norm(name + "/norm1", kEpsilon);
    x = x.plus(name, feed_forward(x, name)).layer_norm(name + "/norm2", kEpsilon);
  }
  return with_pooler(x);
}

Outputs mobilebert(const Inputs& text) {
  const Layer mask = key_mask(text[1]);
  const Layer words = look_up(text[0], "embeddings/words", kVocabulary, 128).then("embeddings/trigrams", trigrams);
  Layer x = no_norm(add_positions_and_types(words.linear("embeddings/transformation", 512), text[2]));
  for (int i = 1; i <= 24; ++i) x = bottleneck_block(x, fmt::format("block{}", i), mask);
  return with_pooler(x);
}

}  // namespace ridge::networks
