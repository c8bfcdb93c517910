#include <optional>
#include <utility>

#include "graphs/passes/passes.h"
#include "graphs/passes/recognition/matching.h"

namespace ridge {
namespace {

// The last node that does more than reshape.
const Node* producer_past_reshapes(const Matcher& matcher, ValueId value) {
  const Node* node = matcher.producer(value);
  return operator_of<Reshape>(node) != nullptr ? producer_past_reshapes(matcher, node->inputs[0]) : node;
}

bool is_same_or_reshaped(const Matcher& matcher, ValueId value, ValueId source) {
  if (value == source) return true;
  const Node* node = matcher.producer(value);
  return operator_of<Reshape>(node) != nullptr && is_same_or_reshaped(matcher, node->inputs[0], source);
}

// Whether `value` has one feature of each pair in x, where a pair is `distance` apart. `member` is 0 or 1.
bool takes_member_of_pairs(const Matcher& matcher, ValueId value, ValueId x, Index distance, Index member) {
  const Node* node = producer_past_reshapes(matcher, value);
  const auto* part = operator_of<Slice>(node);
  if (part == nullptr || !is_same_or_reshaped(matcher, node->inputs[0], x)) return false;
  const Shape& whole = matcher.graph().shape(node->inputs[0]);
  if (part->axis + 1 != std::ssize(whole) || 2 * part->count != whole.back()) return false;
  const bool is_half = part->count == distance && part->step == 1;
  return part->begin == member * distance && (is_half || (distance == 1 && part->step == 2));
}

// The rotation in which `turned` is x with each pair (a, b) as (-b, a).
std::optional<Rotary> match_turned_pairs(const Matcher& matcher, ValueId turned, ValueId x) {
  const Graph& graph = matcher.graph();
  const Node* joining = producer_past_reshapes(matcher, turned);
  const auto* concat = operator_of<Concat>(joining);
  if (concat == nullptr || joining->inputs.size() != 2 || graph.shape(turned) != graph.shape(x)) return std::nullopt;
  const Shape& piece = graph.shape(joining->inputs[0]);
  if (concat->axis + 1 != std::ssize(piece) || graph.shape(joining->inputs[1]) != piece) return std::nullopt;
  const Index distance = piece.back();
  const Index features = graph.shape(x).back();
  const bool interleaved = 2 * distance != features;
  if (interleaved && (distance != 1 || features % 2 != 0)) return std::nullopt;
  const auto negated = matcher.with_scalar(producer_past_reshapes(matcher, joining->inputs[0]), Binary::multiply);
  if (!negated || negated->scalar != -1 || !takes_member_of_pairs(matcher, negated->tensor, x, distance, 1) ||
      !takes_member_of_pairs(matcher, joining->inputs[1], x, distance, 0)) {
    return std::nullopt;
  }
  return Rotary{interleaved};
}

// x cos + turned(x) sin, with the terms and their factors in any order.
std::optional<Replacement> match_rotary(const Matcher& matcher, const Node& last) {
  const Graph& graph = matcher.graph();
  const Shape& shape = graph.shape(last.output());
  if (!has_kind<Binary>(&last, Binary::add) || is_integral(graph.type(last.output()))) return std::nullopt;
  for (std::size_t order = 0; order < 8; ++order) {
    const Node* along = matcher.producer(last.inputs[order % 2]);
    const Node* across = matcher.producer(last.inputs[1 - order % 2]);
    if (!has_kind<Binary>(along, Binary::multiply) || !has_kind<Binary>(across, Binary::multiply)) break;
    const ValueId x = along->inputs[order / 2 % 2];
    const ValueId cosines = along->inputs[1 - order / 2 % 2];
    const ValueId sines = across->inputs[1 - order / 4];
    const std::optional<Rotary> rotary = match_turned_pairs(matcher, across->inputs[order / 4], x);
    if (rotary && graph.shape(x) == shape && graph.shape(cosines).back() == shape.back() &&
        graph.shape(sines).back() == shape.back()) {
      return Replacement{last.name, *rotary, {x, cosines, sines}};
    }
  }
  return std::nullopt;
}

}  // namespace

Graph recognise_rotary(Graph graph) { return replace_patterns(std::move(graph), match_rotary); }

}  // namespace ridge
