#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/passes/passes.h"
#include "graphs/passes/recognition/matching.h"

namespace ridge {
namespace {

// The tensor that `value` is a scalar multiple of, or else `value` itself. The factor goes into `scale`.
ValueId without_scale(const Matcher& matcher, ValueId value, double& scale) {
  const Node* node = matcher.private_producer(value);
  if (const auto product = matcher.with_scalar(node, Binary::multiply)) {
    scale *= product->scalar;
    return product->tensor;
  }
  if (const auto quotient = matcher.with_scalar(node, Binary::divide)) {
    scale /= quotient->scalar;
    return quotient->tensor;
  }
  return value;
}

// The keys as [batch, heads, tokens, features] are `source` with its axes in this order.
struct AttentionKeys {
  ValueId source;
  Shape order;
};

// Decomposing an Attention transposes its keys, and merges that with a Transpose before it. So keys are taken only
// where the graph transposes them too, and no copy is added.
std::optional<AttentionKeys> match_keys(const Matcher& matcher, ValueId transposed) {
  const Node* last = matcher.producer(transposed);
  if (const auto* transpose = operator_of<Transpose>(last)) {
    return AttentionKeys{last->inputs[0], in_order(transpose->order, {0, 1, 3, 2})};
  }
  // PyTorch joins the batch and the heads for this, and parts them again.
  if (operator_of<Reshape>(last) == nullptr) return std::nullopt;
  const Node* swap = matcher.producer(last->inputs[0]);
  const auto* transpose = operator_of<Transpose>(swap);
  if (transpose == nullptr || transpose->order != Shape{0, 2, 1}) return std::nullopt;
  const Node* join = matcher.producer(swap->inputs[0]);
  if (operator_of<Reshape>(join) == nullptr) return std::nullopt;
  const Graph& graph = matcher.graph();
  const Shape keys = in_order(graph.shape(transposed), {0, 1, 3, 2});
  if (graph.shape(join->inputs[0]) != keys) return std::nullopt;
  if (graph.shape(join->output()) != Shape{keys[0] * keys[1], keys[2], keys[3]}) return std::nullopt;
  const Node* split = matcher.private_producer(join->inputs[0]);
  const auto* by_head = operator_of<Transpose>(split);
  return by_head != nullptr ? AttentionKeys{split->inputs[0], by_head->order}
                            : AttentionKeys{join->inputs[0], natural_order(4)};
}

// The attention that has these scores, less any mask, and these values.
std::optional<Replacement> match_scores(const Matcher& matcher, ValueId scores, ValueId values) {
  double scale = 1;
  const Node* matmul = matcher.private_producer(without_scale(matcher, scores, scale));
  if (operator_of<MatMul>(matmul) == nullptr) return std::nullopt;
  const ValueId queries = without_scale(matcher, matmul->inputs[0], scale);
  const std::optional<AttentionKeys> keys = match_keys(matcher, without_scale(matcher, matmul->inputs[1], scale));
  if (!keys || !std::isnormal(static_cast<float>(scale))) return std::nullopt;
  const Index heads = matcher.graph().shape(queries)[1];
  Replacement found{matmul->name, Attention{heads, heads, static_cast<float>(scale)}, {queries, keys->source, values}};
  if (!std::ranges::is_sorted(keys->order)) found.transposes[1] = {keys->order};
  return found;
}

// A guard that turns the NaNs of a wholly masked row into zeros is another function, and is not matched.
std::optional<Replacement> match_attention(const Matcher& matcher, const Node& last) {
  const Graph& graph = matcher.graph();
  if (operator_of<MatMul>(&last) == nullptr || graph.shape(last.output()).size() != 4) return std::nullopt;
  const Node* weighting = matcher.private_producer(last.inputs[0]);
  const auto* softmax = operator_of<Softmax>(weighting);
  if (softmax == nullptr || softmax->axis != 3) return std::nullopt;
  const ValueId logits = weighting->inputs[0];
  const Node* masking = matcher.producer(logits);
  if (!has_kind<Binary>(masking, Binary::add)) return match_scores(matcher, logits, last.inputs[1]);
  for (const std::size_t scores : {0, 1}) {
    if (graph.shape(masking->inputs[scores]) != graph.shape(logits)) continue;
    if (std::optional<Replacement> found = match_scores(matcher, masking->inputs[scores], last.inputs[1])) {
      found->inputs.push_back(masking->inputs[1 - scores]);
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

Graph recognise_attention(Graph graph) { return replace_patterns(std::move(graph), match_attention); }

}  // namespace ridge
