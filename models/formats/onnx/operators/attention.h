#pragma once

#include <optional>

#include "models/formats/onnx/node.h"

namespace ridge::onnx_format {

// What ONNX's and ONNX Runtime's operators for attention all come down to. A reader of one fills this in, step by step.
// Each tensor is [batch, heads, tokens, features], or [batch, tokens, heads * features].
struct AttentionLayer {
  static constexpr Index kUnlimited = -1;

  // It reads the node's scale.
  AttentionLayer(const NodeReader& source, Index heads, Index key_heads, ValueId q, ValueId k, ValueId v);

  Index query_count() const { return builder.shape(queries).end()[-2]; }
  Index key_count() const { return builder.shape(keys).end()[-2]; }
  // Keys or values with an axis for their heads.
  ValueId by_head(ValueId x) const;
  // Puts those of earlier tokens before the keys and the values, and returns how many those are.
  Index prepend_past(ValueId past_keys, ValueId past_values);

  // Positions among the keys are i64 that are broadcast to [batch, heads, queries, keys], and so are these results.
  ValueId position(Index number) const;
  ValueId for_each_item(ValueId positions) const;
  ValueId key_positions() const;
  ValueId query_positions(ValueId first) const;
  // Whether a key is at most so many positions before and after a query. One side at least has a limit.
  ValueId window(ValueId first_query, Index before, Index after) const;

  void add_to_scores(ValueId terms);
  void penalise_unless(ValueId visible, float penalty = -Activation::kUnbounded);

  // The output, which has the rank of the queries, and then the keys and the values by head if the node names them.
  Symbols results() const;
  ValueId output() const;

  const NodeReader& node;
  Builder& builder;
  Attention op;
  ValueId queries;
  ValueId keys;
  ValueId values;
  std::optional<ValueId> mask;
};

}  // namespace ridge::onnx_format
