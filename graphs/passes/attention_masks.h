#pragma once

#include <optional>

#include "graphs/ir/builder.h"
#include "graphs/passes/decompose.h"

// The masks of an Attention in plainer terms, for writers.
namespace ridge {

// All that is added to the scores: the mask among `inputs`, and any causality. Nothing if there is neither.
std::optional<ValueId> explicit_mask(Builder& builder, const Attention& attention, const std::vector<ValueId>& inputs);

// Each Attention that `wanted` selects finds its wholly masked rows from its mask, and zeroes them in its result. Its
// own decomposition looks for NaNs among all the scores, which is slower, and which arithmetic alone cannot do.
Graph without_attention_guards(Graph graph, const NodeFilter& wanted);

}  // namespace ridge
