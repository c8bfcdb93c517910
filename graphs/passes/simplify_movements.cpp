#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"
#include "kernels/core/loops.h"

namespace ridge {
namespace {

// The input of the node that makes `value`, if that is this movement and rounds nothing.
template <class Movement>
std::optional<ValueId> source_of(Builder& builder, ValueId value) {
  const Node* node = builder.producer(value);
  if (operator_of<Movement>(node) == nullptr) return std::nullopt;
  const Value& source = builder.graph().values[node->inputs[0]];
  const Value& moved = builder.graph().values[value];
  const bool is_exact = source.type == moved.type && !source.quantization && !moved.quantization;
  return is_exact ? std::optional(node->inputs[0]) : std::nullopt;
}

// The same where that swaps the last two axes.
std::optional<ValueId> transposed_source(Builder& builder, ValueId value) {
  const std::optional<ValueId> source = source_of<Transpose>(builder, value);
  if (!source) return std::nullopt;
  Shape order = std::get<Transpose>(builder.producer(value)->op).order;
  if (order.size() < 2) return std::nullopt;
  std::iter_swap(order.end() - 1, order.end() - 2);
  return std::ranges::is_sorted(order) ? source : std::nullopt;
}

bool is_flattened(const Shape& image, const Shape& flat) {
  return image.size() == 4 && flat == Shape{image[0], image[1], image[2] * image[3]};
}

// This and the next make a transposition between an image and its tokens into one that a plan does by a view.
std::optional<ValueId> simplify_reshape(Builder& builder, const Shape& shape, ValueId x) {
  const std::optional<ValueId> earlier = source_of<Reshape>(builder, x);
  if (earlier) return builder.reshape(*earlier, shape);
  const std::optional<ValueId> tokens =
      is_flattened(shape, builder.shape(x)) ? transposed_source(builder, x) : std::nullopt;
  if (!tokens) return std::nullopt;
  return builder.add(Transpose{{0, 3, 1, 2}}, {builder.reshape(*tokens, in_order(shape, {0, 2, 3, 1}))});
}

std::optional<ValueId> simplify_transpose(Builder& builder, const Shape& order, ValueId x) {
  const std::optional<ValueId> image = source_of<Reshape>(builder, x);
  if (!image || order != Shape{0, 2, 1} || !is_flattened(builder.shape(*image), builder.shape(x))) return std::nullopt;
  return builder.reshape(builder.add(Transpose{{0, 2, 3, 1}}, {*image}), in_order(builder.shape(x), order));
}

// The same as transposed_source, also where a reshape has since changed the leading axes.
std::optional<ValueId> transposed_matrices(Builder& builder, ValueId value) {
  const ValueId before = source_of<Reshape>(builder, value).value_or(value);
  const std::optional<ValueId> source = transposed_source(builder, before);
  Shape shape = builder.shape(value);
  const Shape earlier = builder.shape(before);
  if (!source || !std::equal(shape.end() - 2, shape.end(), earlier.end() - 2)) return std::nullopt;
  std::iter_swap(shape.end() - 1, shape.end() - 2);
  return builder.reshape(*source, shape);
}

std::optional<ValueId> simplify_matmul(Builder& builder, MatMul op, const std::vector<ValueId>& inputs) {
  const std::optional<ValueId> left = transposed_matrices(builder, inputs[0]);
  const std::optional<ValueId> right = transposed_matrices(builder, inputs[1]);
  if (!left && !right) return std::nullopt;
  op.transposes_left = op.transposes_left != left.has_value();
  op.transposes_right = op.transposes_right != right.has_value();
  return builder.add(op, {left.value_or(inputs[0]), right.value_or(inputs[1])});
}

ValueId reshaped(Builder& builder, ValueId x, const Shape& shape) {
  return builder.reshape(source_of<Reshape>(builder, x).value_or(x), shape);
}

Shape as_image_of_one_line(const Shape& shape) { return {shape[0], shape[1], 1, shape[2]}; }

// A 1-D convolution is a 2-D one between reshapes. The arithmetic after it is done on that image too, where it can be
// fused and needs no change of layout. So is a function of the output of any layer with weights.
std::optional<ValueId> simplify_arithmetic(Builder& builder, const Node& node, std::vector<ValueId> inputs) {
  const Shape shape = builder.shape(node.output());
  const auto is_line = [&](ValueId input) {
    const std::optional<ValueId> source = source_of<Reshape>(builder, input);
    return source && builder.shape(*source) == as_image_of_one_line(shape);
  };
  if (shape.size() == 3 && std::ranges::any_of(inputs, is_line)) {
    for (ValueId& input : inputs) input = reshaped(builder, input, as_image_of_one_line(builder.shape(input)));
    return builder.reshape(builder.add(node.op, inputs), shape);
  }
  const std::optional<ValueId> source = inputs.size() == 1 ? source_of<Reshape>(builder, inputs[0]) : std::nullopt;
  const Node* layer = source ? builder.producer(*source) : nullptr;
  if (layer == nullptr || !has_weights(layer->op)) return std::nullopt;
  return builder.reshape(builder.add(node.op, {layer->output()}), shape);
}

// The matrices that are only ever read as [batch, tokens, features], with that shape.
std::map<ValueId, Shape> find_token_shapes(const Graph& graph) {
  const std::vector<int> readers = graph.reader_counts();
  std::map<ValueId, Shape> shapes;
  for (const Node& node : graph.nodes) {
    const auto* reshape = operator_of<Reshape>(&node);
    if (reshape == nullptr || reshape->shape.size() != 3 || readers[node.inputs[0]] > 1) continue;
    const Shape& tokens = reshape->shape;
    if (graph.shape(node.inputs[0]) == Shape{tokens[0] * tokens[1], tokens[2]}) shapes[node.inputs[0]] = tokens;
  }
  return shapes;
}

// A GEMM on tokens can fuse what follows it, and knows which of its rows belong to one item.
ValueId gemm_on_tokens(Builder& builder, const Node& node, std::vector<ValueId> inputs, const Shape& tokens) {
  inputs[0] = reshaped(builder, inputs[0], {tokens[0], tokens[1], -1});
  return builder.reshape(builder.add(node.op, inputs), builder.shape(node.output()));
}

}  // namespace

// A node that moves before a reshape may leave that next to another, which the same sweep then joins with it.
Graph simplify_movements(Graph graph) {
  const std::map<ValueId, Shape> token_shapes = find_token_shapes(graph);
  const auto simplify = [&](Builder& builder, const Node& node,
                            const std::vector<ValueId>& inputs) -> std::optional<ValueId> {
    const auto is_rounded = [&](ValueId value) { return builder.graph().values[value].quantization.has_value(); };
    if (is_rounded(node.output()) || std::ranges::any_of(inputs, is_rounded)) return std::nullopt;
    if (const auto* reshape = operator_of<Reshape>(&node)) return simplify_reshape(builder, reshape->shape, inputs[0]);
    if (const auto* swap = operator_of<Transpose>(&node)) return simplify_transpose(builder, swap->order, inputs[0]);
    if (const auto* matmul = operator_of<MatMul>(&node)) return simplify_matmul(builder, *matmul, inputs);
    if (operator_of<Gemm>(&node) != nullptr && token_shapes.contains(node.output())) {
      return gemm_on_tokens(builder, node, inputs, token_shapes.at(node.output()));
    }
    const auto is_arithmetic = []<class Operator>(const Operator&) {
      return AnyOf<Operator, Activation, Unary, Binary>;
    };
    return std::visit(is_arithmetic, node.op) ? simplify_arithmetic(builder, node, inputs) : std::nullopt;
  };
  return remove_dead_layers(rewrite(std::move(graph), simplify));
}

}  // namespace ridge
