#pragma once

#include <optional>

#include "graphs/ir/graph.h"

namespace ridge {

// A score that is lowered by this much has no share in a softmax.
inline constexpr double kHidingScore = -1000;

// An input of zeros and ones that hides tokens from attention.
struct AttentionMask {
  Index visible = 1;  // or 0, as in PyTorch's key_padding_mask
  // Whether its last axis runs along the keys, and no query is hidden, so that padding leaves every row some key.
  bool allows_padding = false;
};

// Follows a 0 and a 1 from the input, through whatever an exporter wrote, to see if one of them hides a score.
std::optional<AttentionMask> as_attention_mask(const Graph& graph, ValueId input);

}  // namespace ridge
