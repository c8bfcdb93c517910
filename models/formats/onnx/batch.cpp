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
  const auto* norm = std::get_if<Normalize>(&op);
  return norm != nullptr && norm->axis <= axis;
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
  builder.input("batch", {graph.batch(), 1});  // a graph's batch is that of its first input
  BatchTracker parts;
  parts.declared = declared;
  parts.fixed = fixed;
  parts.places_.emplace_back();
  std::vector<ValueId> inputs;
  for (const ValueId input : composite.inputs) {
    inputs.push_back(builder.input("", graph.shape(input), false, graph.type(input)));
    parts.places_.push_back(places_[input]);
  }
  const ValueId result = decompose(builder, composite.op, inputs).value();
  parts.follow(builder.graph());
  return parts.places_[result];
}

std::optional<BatchTracker::Place> BatchTracker::after(const Graph& graph, const Node& node, ValueId input) const {
  if (is_composite(node.op)) return after_parts(graph, node);
  const Place place = places_[input].value();
  // Indices that hold the batch bring it to the gathered axis, unless the values have it too.
  if (const auto* gather = std::get_if<Gather>(&node.op); gather != nullptr && places_[node.inputs[1]]) {
    return places_[node.inputs[0]] ? std::nullopt : std::optional(Place{gather->axis, place.outer});
  }
  const Shape& from = graph.shape(input);
  const Shape& to = graph.shape(node.output());
  if (std::holds_alternative<Reshape>(node.op)) return after_reshape(from, place, to, graph.batch());
  if (const auto* transpose = std::get_if<Transpose>(&node.op)) {
    return Place{std::ranges::find(transpose->order, place.axis) - transpose->order.begin(), place.outer};
  }
  const bool mixes = works_along(node.op, place.axis) || to[place.axis] != from[place.axis];
  return mixes ? std::nullopt : std::optional(place);
}

void BatchTracker::follow(const Graph& graph) {
  if (graph.batch() == declared) return;
  const bool starting = places_.empty();
  places_.resize(graph.values.size());
  for (std::size_t i = 0; starting && i < graph.inputs.size(); ++i) {
    const ValueId input = graph.inputs[i].value;
    if (graph.shape(input).size() >= 2 && graph.shape(input)[0] == graph.batch()) places_[input] = Place();
  }
  for (; nodes_seen_ < graph.nodes.size(); ++nodes_seen_) {
    const Node& node = graph.nodes[nodes_seen_];
    const auto batched = std::ranges::find_if(node.inputs, [&](ValueId input) { return places_[input].has_value(); });
    if (batched == node.inputs.end()) continue;
    const std::optional<Place> place = after(graph, node, *batched);
    for (const ValueId output : node.outputs) places_[output] = place;
    if (!place && fixed && graph.batch() > 1) {
      fail("it would mix the items of a batch of {}; the file is made for a batch of {}", graph.batch(), declared);
    }
  }
}

std::optional<Index> BatchTracker::changed_axis(const Graph& graph, ValueId value) {
  follow(graph);
  return graph.batch() != declared && places_[value] ? std::optional(places_[value]->axis) : std::nullopt;
}

Shape BatchTracker::carry(const Graph& graph, ValueId value, Shape target, bool computed) {
  const std::optional<Index> axis = changed_axis(graph, value);
  if (!axis || target.empty()) return target;
  const Shape& input = graph.shape(value);
  const Index count_in_file = element_count(input) / graph.batch() * declared;
  Shape full = target;
  if (const auto unknown = std::ranges::find(full, -1); unknown != full.end()) {
    if (computed) {
      if (*axis == 0 && target[0] == declared) target[0] = graph.batch();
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
  full[place->axis] = full[place->axis] / declared * graph.batch();
  return full;
}

}  // namespace ridge::onnx_format
