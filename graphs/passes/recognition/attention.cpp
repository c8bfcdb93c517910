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

// The keys as [batch, heads, tokens, features], or without that second axis, are `source` after any `movement`.
struct AttentionKeys {
  ValueId source;
  std::optional<Op> movement;
};

AttentionKeys transposed_keys(ValueId source, const Shape& order) {
  return {source, std::ranges::is_sorted(order) ? std::nullopt : std::optional<Op>(Transpose{order})};
}

// Decomposing an Attention transposes its keys, and merges that with a Transpose before it. So keys are taken only
// where the graph transposes them too, and no copy is added.
std::optional<AttentionKeys> match_keys(const Matcher& matcher, ValueId transposed) {
  const Node* last = matcher.producer(transposed);
  if (const auto* transpose = operator_of<Transpose>(last)) {
    Shape order = transpose->order;
    std::iter_swap(order.end() - 1, order.end() - 2);
    return transposed_keys(last->inputs[0], order);
  }
  // PyTorch joins the batch and the heads for this, and parts them again.
  if (operator_of<Reshape>(last) == nullptr || matcher.graph().shape(transposed).size() != 4) return std::nullopt;
  const Node* swap = matcher.producer(last->inputs[0]);
  const auto* transpose = operator_of<Transpose>(swap);
  if (transpose == nullptr || transpose->order != Shape{0, 2, 1}) return std::nullopt;
  const Node* join = matcher.producer(swap->inputs[0]);
  if (operator_of<Reshape>(join) == nullptr) return std::nullopt;
  const Graph& graph = matcher.graph();
  const Shape keys = in_order(graph.shape(transposed), {0, 1, 3, 2});
  if (graph.shape(join->output()) != Shape{keys[0] * keys[1], keys[2], keys[3]}) return std::nullopt;
  if (graph.shape(join->inputs[0]) != keys) return AttentionKeys{join->inputs[0], Reshape{keys}};
  const Node* split = matcher.private_producer(join->inputs[0]);
  const auto* by_head = operator_of<Transpose>(split);
  return by_head != nullptr ? transposed_keys(split->inputs[0], by_head->order) : AttentionKeys{join->inputs[0]};
}

bool is_plain_matmul(const Node* node) { return operator_of<MatMul>(node) != nullptr && !is_composite(node->op); }

// The attention that has these scores, less any mask, and these values. With three axes it has one head.
std::optional<Replacement> match_scores(const Matcher& matcher, ValueId scores, ValueId values) {
  double scale = 1;
  const Node* matmul = matcher.private_producer(without_scale(matcher, scores, scale));
  if (!is_plain_matmul(matmul)) return std::nullopt;
  const ValueId queries = without_scale(matcher, matmul->inputs[0], scale);
  const std::optional<AttentionKeys> keys = match_keys(matcher, without_scale(matcher, matmul->inputs[1], scale));
  if (!keys || !std::isnormal(static_cast<float>(scale))) return std::nullopt;
  const Shape& shape = matcher.graph().shape(queries);
  const Index heads = shape.size() == 4 ? shape[1] : 1;
  Replacement found{matmul->name, Attention{heads, heads, static_cast<float>(scale)}, {queries, keys->source, values}};
  if (keys->movement) found.preparations.insert({1, {*keys->movement}});
  return found;
}

bool is_all_zeros(const std::optional<Constant>& constant) {
  return constant && !constant->is_placeholder() && std::ranges::count(constant->values(), 0.0F) == constant->size();
}

// A mask is added to the scores, or else selects between them and a number so low that adding it would do the same.
std::optional<Replacement> match_masked_scores(const Matcher& matcher, ValueId logits, ValueId values) {
  constexpr float kSwampsAnyScore = -1e30F;
  const Graph& graph = matcher.graph();
  const Node* masking = matcher.producer(logits);
  const bool selects = operator_of<Where>(masking) != nullptr;
  if (!selects && !has_kind<Binary>(masking, Binary::add)) return match_scores(matcher, logits, values);
  const std::span<const ValueId> operands = std::span(masking->inputs).last(2);
  for (const std::size_t scores : {0, 1}) {
    const ValueId other = operands[1 - scores];
    const float filler = matcher.scalar(other).value_or(0);
    if (graph.shape(operands[scores]) != graph.shape(logits) || (selects && filler > kSwampsAnyScore)) continue;
    std::optional<Replacement> found = match_scores(matcher, operands[scores], values);
    if (!found) continue;
    if (is_all_zeros(graph.values[other].constant)) return found;
    found->inputs.push_back(selects ? masking->inputs[0] : other);
    if (const Shape& mask = graph.shape(found->inputs[3]); mask.size() == 3) {
      found->preparations.insert({3, {Reshape{{mask[0], 1, mask[1], mask[2]}}}});
    }
    const auto branch = [&](std::size_t side) { return Constant::filled({1, 1, 1, 1}, side == scores ? 0 : filler); };
    if (selects) found->preparations.insert({3, {Where(), {branch(0), branch(1)}}});
    return found;
  }
  return std::nullopt;
}

// The same with one more addition, as where a position bias comes before the mask.
std::optional<Replacement> match_biased_scores(const Matcher& matcher, ValueId logits, ValueId values) {
  if (std::optional<Replacement> found = match_masked_scores(matcher, logits, values)) return found;
  const Node* sum = matcher.producer(logits);
  const Shape& shape = matcher.graph().shape(logits);
  if (!has_kind<Binary>(sum, Binary::add) || shape.size() != 4 || matcher.graph().shape(sum->inputs[0]) != shape)
    return std::nullopt;
  std::optional<Replacement> found = match_masked_scores(matcher, sum->inputs[0], values);
  if (found && found->inputs.size() == 4) {
    found->preparations.insert({3, {.op = sum->op, .operands = {sum->inputs[1]}}});
  } else if (found) {
    found->inputs.push_back(sum->inputs[1]);
  }
  return found;
}

// The x of where(x != x, 0, x), with which PyTorch turns the NaNs of a wholly masked row into zeros.
std::optional<ValueId> guarded_value(const Matcher& matcher, ValueId value) {
  const Node* guard = matcher.private_producer(value);
  if (operator_of<Where>(guard) == nullptr || matcher.scalar(guard->inputs[1]) != 0.0F) return std::nullopt;
  const ValueId x = guard->inputs[2];
  const Node* test = matcher.producer(guard->inputs[0]);
  return has_kind<Compare>(test, Compare::not_equal) && test->inputs == std::vector{x, x} ? std::optional(x)
                                                                                          : std::nullopt;
}

std::optional<Replacement> match_attention(const Matcher& matcher, const Node& last) {
  const Index rank = std::ssize(matcher.graph().shape(last.output()));
  if (!is_plain_matmul(&last) || rank < 3 || rank > 4) return std::nullopt;
  const std::optional<ValueId> guarded = guarded_value(matcher, last.inputs[0]);
  const Node* weighting = matcher.producer(guarded.value_or(last.inputs[0]));
  const auto* softmax = operator_of<Softmax>(weighting);
  if (softmax == nullptr || softmax->axis != rank - 1) return std::nullopt;
  std::optional<Replacement> found = match_biased_scores(matcher, weighting->inputs[0], last.inputs[1]);
  if (found) std::get<Attention>(found->op).zeroes_masked_rows = guarded && found->inputs.size() == 4;
  return found;
}

}  // namespace

Graph recognise_attention(Graph graph) { return replace_patterns(std::move(graph), match_attention); }

}  // namespace ridge
