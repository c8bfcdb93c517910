#include "models/zoo/transformers/blocks.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace ridge::networks {

Layer attend(const std::string& name, Index heads, const Layer& query, const Layer& key, const Layer& value,
             const std::optional<Layer>& mask) {
  std::vector inputs = {query.value(), key.value(), value.value()};
  if (mask) inputs.push_back(mask->value());
  const Index features = query.features() / heads;
  const Attention attention{heads, heads, 1 / std::sqrt(static_cast<float>(features))};
  return query.then(name, [&](Builder& builder, ValueId) { return builder.add(attention, inputs); });
}

Layer feed_forward(const Layer& x, const std::string& name) {
  return x.linear(name + "/fc1", 4 * x.features()).gelu(name + "/gelu").linear(name + "/fc2", x.features());
}

Layer pre_norm_block(Layer x, const std::string& name, float epsilon, const Mixer& mix) {
  const Layer mixed = mix(x.layer_norm(name + "/norm1", epsilon), name + "/attention");
  x = x.plus(name + "/attended", mixed.linear(name + "/attention/out", x.features()));
  return x.plus(name, feed_forward(x.layer_norm(name + "/norm2", epsilon), name));
}

Layer add_positions(const Layer& x, const std::string& name, Index positions) {
  const Index tokens = x.shape()[1];
  return x.then(name, [&](Builder& builder, ValueId embedded) {
    ValueId table = builder.constant(Constant(Shape{1, std::max(positions, tokens), x.features()}));
    if (tokens < positions) table = builder.add(Slice{.axis = 1, .count = tokens}, {table});
    return builder.binary(Binary::add, embedded, table);
  });
}

}  // namespace ridge::networks
