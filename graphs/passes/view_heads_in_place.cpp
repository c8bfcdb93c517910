#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

// A tensor as it lies in another. It has any rank until it comes to be heads.
using StridedView = HeadView;

// The same elements in another shape, if strides can express that: axes that are joined must be evenly spaced.
std::optional<StridedView> reshaped_view(const StridedView& view, const Shape& shape) {
  StridedView result{shape, Shape(shape.size()), view.offset};
  Index source = std::ssize(view.shape);
  Index left = 1;  // the positions of the source's axes that are taken and not yet given out
  Index stride = 1;
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    for (; left % shape[axis] != 0; left *= view.shape[source]) {
      --source;
      if (left == 1) stride = view.strides[source];
      if (view.shape[source] > 1 && view.strides[source] != stride * left) return std::nullopt;
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

// The view of a node's output, given that of its input.
std::optional<StridedView> moved_view(StridedView view, const Graph& graph, const Node& node) {
  if (const auto* reshape = operator_of<Reshape>(&node)) return reshaped_view(view, reshape->shape);
  view.shape = graph.shape(node.output());
  if (const auto* swap = operator_of<Transpose>(&node)) view.strides = in_order(view.strides, swap->order);
  if (const auto* slice = operator_of<Slice>(&node)) {
    view.offset += slice->begin * view.strides[slice->axis];
    view.strides[slice->axis] *= slice->step;
  }
  return view;
}

bool only_moves(const Graph& graph, const Node* node) {
  const bool moves = operator_of<Reshape>(node) != nullptr || operator_of<Transpose>(node) != nullptr ||
                     operator_of<Slice>(node) != nullptr;
  return moves && graph.values[node->inputs[0]].encoding() == graph.values[node->output()].encoding();
}

// The node that makes a value, past any reshapes.
const Node* producer_past_reshapes(const Builder& builder, ValueId value) {
  const Node* node = builder.producer(value);
  return operator_of<Reshape>(node) != nullptr ? producer_past_reshapes(builder, node->inputs[0]) : node;
}

struct HeadSource {
  ValueId tensor;
  HeadView view;
};

// Exporters write grouped heads by repeating each along a new axis. This finds [batch, heads, 1, tokens, features].
std::optional<ValueId> unrepeated_heads(Builder& builder, ValueId heads) {
  const Node* node = producer_past_reshapes(builder, heads);
  const auto* gather = operator_of<Gather>(node);
  const Shape shape = builder.shape(heads);
  if (gather == nullptr || gather->axis != 2 || shape.size() != 4) return std::nullopt;
  const Graph& graph = builder.graph();
  const Shape source = graph.shape(node->inputs[0]);
  const bool fits =
      graph.values[node->inputs[1]].constant && source == Shape{shape[0], source[1], 1, shape[2], shape[3]};
  return fits && graph.type(node->inputs[0]) == graph.type(heads) ? std::optional(node->inputs[0]) : std::nullopt;
}

// Follows the movements that make `value` as far back as strides can express them. `dense` is its own view.
HeadSource earliest_source(Builder& builder, ValueId value, const HeadView& dense) {
  constexpr std::size_t kLongestChain = 16;
  const Graph& graph = builder.graph();
  const bool has_tokens_first = graph.shape(value).size() == 3;
  const Shape order = has_tokens_first ? Shape{0, 2, 1, 3} : natural_order(4);
  HeadSource earliest{value, dense};
  std::vector<const Node*> chain;
  for (const Node* node = builder.producer(value); only_moves(graph, node) && chain.size() < kLongestChain;
       node = builder.producer(node->inputs[0])) {
    chain.insert(chain.begin(), node);
    const Shape& shape = graph.shape(node->inputs[0]);
    std::optional<StridedView> view = StridedView{shape, dense_strides(shape)};
    for (const Node* movement : chain) {
      if (view) view = moved_view(*view, graph, *movement);
    }
    if (view) view = reshaped_view(*view, in_order(dense.shape, order));
    if (!view || view->strides[3] != 1 || std::ranges::min(view->strides) < 0) continue;
    earliest = {node->inputs[0], {dense.shape, in_order(view->strides, order), view->offset}};
  }
  return earliest;
}

std::optional<ValueId> view_inputs(Builder& builder, const Node& node, std::vector<ValueId> inputs) {
  const auto* given = operator_of<Attention>(&node);
  if (given == nullptr || !given->views.empty()) return std::nullopt;
  const std::vector<Shape> shapes = builder.graph().problem(node).inputs;
  std::vector<HeadView> dense = {given->input_view(shapes, 0), given->input_view(shapes, 1),
                                 given->input_view(shapes, 2)};
  Attention op = *given;
  op.puts_tokens_first = shapes[0].size() == 3;
  const std::optional<ValueId> keys = unrepeated_heads(builder, inputs[1]);
  const std::optional<ValueId> values = unrepeated_heads(builder, inputs[2]);
  if (keys && values && builder.shape(*keys)[1] == builder.shape(*values)[1]) {
    op.key_heads = builder.shape(*keys)[1];
    inputs[1] = *keys;
    inputs[2] = *values;
    for (HeadView& view : std::span(dense).subspan(1)) {
      view.shape[1] = op.key_heads;
      view.strides = dense_strides(view.shape);
    }
  }
  for (std::size_t i = 0; i < dense.size(); ++i) {
    const HeadSource source = earliest_source(builder, inputs[i], dense[i]);
    inputs[i] = source.tensor;
    op.views.push_back(source.view);
  }
  return builder.reshape(builder.add(op, inputs), builder.shape(node.output()));
}

bool absorb_transpose(const Graph& /*graph*/, Node& producer, const Node& consumer, std::size_t /*operand*/) {
  auto* attention = std::get_if<Attention>(&producer.op);
  const auto* swap = operator_of<Transpose>(&consumer);
  if (attention == nullptr || attention->views.empty() || swap == nullptr || swap->order != Shape{0, 2, 1, 3})
    return false;
  attention->puts_tokens_first = !attention->puts_tokens_first;
  return true;
}

}  // namespace

Graph view_heads_in_place(Graph graph) {
  return merge_into_producers(remove_dead_layers(rewrite(std::move(graph), view_inputs)), absorb_transpose);
}

}  // namespace ridge
