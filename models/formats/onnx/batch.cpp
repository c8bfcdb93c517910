#include "models/formats/onnx/batch.h"

#include <algorithm>

#include "graphs/passes/decompose.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// Of the operators that can leave its size as it was.
bool works_along(const Op& op, Index axis) {
  if (const auto* softmax = std::get_if<Softmax>(&op)) return softmax->axis == axis;
  if (const auto* gather = std::get_if<Gather>(&op)) return gather->axis == axis;
  if (const auto* top = std::get_if<TopK>(&op)) return top->axis == axis;
  if (const auto* sum = std::get_if<CumSum>(&op)) return sum->axis == axis;
  if (std::holds_alternative<Scatter>(op)) return axis == 0;
  if (std::holds_alternative<Recurrent>(op)) return axis != 1;
  const auto* norm = std::get_if<Normalize>(&op);
  return norm != nullptr && norm->axis <= axis;
}

// The other composite operators keep each axis in its place, and their decompositions may be as long as a sequence.
bool is_followed_by_parts(const Node& node, Index axis) {
  if (std::holds_alternative<Attention>(node.op)) return axis != 0;
  return is_composite(node.op) && !has_weights(node.op) && !std::holds_alternative<MatMul>(node.op) &&
         !std::holds_alternative<Recurrent>(node.op) && !std::holds_alternative<Pool3d>(node.op) &&
         !std::holds_alternative<CumSum>(node.op) && !std::holds_alternative<Rotary>(node.op);
}

// Where an axis of one operand goes. The depth is summed over.
std::optional<Index> axis_in_product(const MatMul& matmul, std::size_t operand, Index axis, Index rank) {
  if (axis < rank - 2) return axis;
  const bool is_left = operand == 0;
  if (is_left ? matmul.transposes_left : matmul.transposes_right) axis = 2 * rank - 3 - axis;
  return axis == rank - (is_left ? 2 : 1) ? std::optional(axis) : std::nullopt;
}

}  // namespace

// A batch of 1 between two axes could belong to either. It joins the later one, unless that is the last: the features.
std::optional<BatchTracker::Place> BatchTracker::after_reshape(const Shape& from, Place place, const Shape& to,
                                                               Index batch) {
  Index outer = element_count(std::span(from).first(place.axis)) * place.outer;
  for (Index axis = 0; axis < std::ssize(to); ++axis) {
    if (outer == 1 && to[axis] == batch) return Place{axis};
    if (outer == 1 && batch == 1 && axis > 0 && axis + 1 == std::ssize(to)) return Place{axis - 1, to[axis - 1]};
    if (to[axis] > outer) return to[axis] % (outer * batch) == 0 ? std::optional(Place{axis, outer}) : std::nullopt;
    if (outer % to[axis] != 0) break;
    outer /= to[axis];
  }
  return std::nullopt;
}

std::optional<BatchTracker::Place> BatchTracker::after_parts(const Graph& graph, const Node& composite) const {
  Builder builder;
  BatchTracker parts;
  parts.size = size;
  parts.declared = declared;
  parts.fixed = fixed;
  std::vector<ValueId> inputs;
  for (const ValueId input : composite.inputs) {
    inputs.push_back(builder.input("", graph.shape(input), false, graph.type(input)));
    parts.places_.push_back(places_[input]);
  }
  const ValueId result = decompose(builder, composite.op, inputs).value();
  parts.follow(builder.graph());
  return parts.places_[result];
}

std::optional<BatchTracker::Place> BatchTracker::after(const Graph& graph, const Node& node,
                                                       std::size_t operand) const {
  const ValueId input = node.inputs[operand];
  const Place place = places_[input].value();
  if (is_followed_by_parts(node, place.axis)) return after_parts(graph, node);
  // Indices that hold the batch bring it to the gathered axis, unless the values have it too.
  if (const auto* gather = std::get_if<Gather>(&node.op); gather != nullptr && places_[node.inputs[1]]) {
    return places_[node.inputs[0]] ? std::nullopt : std::optional(Place{gather->axis, place.outer});
  }
  const Shape& from = graph.shape(input);
  const Shape& to = graph.shape(node.output());
  if (std::holds_alternative<Reshape>(node.op)) return after_reshape(from, place, to, size);
  if (const auto* transpose = std::get_if<Transpose>(&node.op)) {
    return Place{std::ranges::find(transpose->order, place.axis) - transpose->order.begin(), place.outer};
  }
  if (const auto* matmul = std::get_if<MatMul>(&node.op)) {
    const std::optional<Index> axis = axis_in_product(*matmul, operand, place.axis, std::ssize(to));
    return axis && to[*axis] == from[place.axis] ? std::optional(Place{*axis, place.outer}) : std::nullopt;
  }
  const bool mixes = works_along(node.op, place.axis) || to[place.axis] != from[place.axis];
  return mixes ? std::nullopt : std::optional(place);
}

void BatchTracker::start_at(ValueId input, Index axis) {
  places_.resize(std::max(places_.size(), input + 1));
  places_[input] = Place{axis};
}

void BatchTracker::follow(const Graph& graph) {
  if (size == declared) return;
  places_.resize(graph.values.size());
  for (; nodes_seen_ < graph.nodes.size(); ++nodes_seen_) {
    const Node& node = graph.nodes[nodes_seen_];
    const auto batched = std::ranges::find_if(node.inputs, [&](ValueId input) { return places_[input].has_value(); });
    if (batched == node.inputs.end()) continue;
    const std::optional<Place> place = after(graph, node, batched - node.inputs.begin());
    for (const ValueId output : node.outputs) places_[output] = place;
    if (!place && fixed && size > 1) {
      fail("it would mix the items of a batch of {}; the file is made for a batch of {}", size, declared);
    }
  }
}

std::optional<Index> BatchTracker::changed_axis(const Graph& graph, ValueId value) {
  follow(graph);
  return size != declared && places_[value] ? std::optional(places_[value]->axis) : std::nullopt;
}

Shape BatchTracker::carry(const Graph& graph, ValueId value, Shape target, bool computed) {
  const std::optional<Index> axis = changed_axis(graph, value);
  if (!axis || target.empty()) return target;
  const Shape& input = graph.shape(value);
  const Index count_in_file = element_count(input) / size * declared;
  Shape full = target;
  if (const auto unknown = std::ranges::find(full, -1); unknown != full.end()) {
    if (computed) {
      if (*axis == 0 && target[0] == declared) target[0] = size;
      return target;
    }
    *unknown = 1;
    check_shape(full);
    *unknown = std::max(count_in_file / element_count(full), Index{1});
  }
  check_shape(full);
  if (element_count(full) != count_in_file) return target;
  const std::optional<Place> place = after_reshape(input, places_[value].value(), full, declared);
  if (!place) return target;
  full[place->axis] = full[place->axis] / declared * size;
  return full;
}

}  // namespace ridge::onnx_format
