#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/zoo/layer.h"

// What transformers share. Their tensors are [batch, tokens, features].
namespace ridge::networks {

// Scaled by the root of a head's features. `mask` is added to the scores.
Layer attend(const std::string& name, Index heads, const Layer& query, const Layer& key, const Layer& value,
             const std::optional<Layer>& mask = std::nullopt);

// A linear layer to four times the features, GELU, and a linear layer back.
Layer feed_forward(const Layer& x, const std::string& name);

// A block with a layer norm before its attention and before its feed-forward layers. `mix` is given the normalised
// input and a name, and makes the queries, the keys and the values and attends.
using Mixer = std::function<Layer(const Layer& x, const std::string& name)>;
Layer pre_norm_block(Layer x, const std::string& name, float epsilon, const Mixer& mix);

// Adds the first rows of a table of `positions` embeddings. The table grows for a longer sequence.
Layer add_positions(const Layer& x, const std::string& name, Index positions);

}  // namespace ridge::networks
