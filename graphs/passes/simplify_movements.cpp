#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"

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

std::optional<ValueId> simplify_matmul(Builder& builder, MatMul op, const std::vector<ValueId>& inputs) {
  const std::optional<ValueId> left = transposed_source(builder, inputs[0]);
  const std::optional<ValueId> right = transposed_source(builder, inputs[1]);
  if (!left && !right) return std::nullopt;
  op.transposes_left = op.transposes_left != left.has_value();
  op.transposes_right = op.transposes_right != right.has_value();
  return builder.add(op, {left.value_or(inputs[0]), right.value_or(inputs[1])});
}

// Whether a node that reads a reshape of `source` is better done on `source` itself.
bool belongs_before_reshape(const Builder& builder, const Node& node, ValueId source) {
  if (operator_of<Activation>(&node) != nullptr || operator_of<Unary>(&node) != nullptr) {
    const Node* layer = builder.producer(source);
    return layer != nullptr && has_weights(layer->op);
  }
  const Shape tokens = builder.shape(source);
  const Shape rows = builder.shape(node.inputs[0]);
  return operator_of<Gemm>(&node) != nullptr && tokens.size() == 3 && rows == Shape{tokens[0] * tokens[1], tokens[2]};
}

std::optional<ValueId> simplify(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  if (builder.graph().values[node.output()].quantization) return std::nullopt;
  if (const auto* reshape = operator_of<Reshape>(&node)) return simplify_reshape(builder, reshape->shape, inputs[0]);
  if (const auto* swap = operator_of<Transpose>(&node)) return simplify_transpose(builder, swap->order, inputs[0]);
  if (const auto* matmul = operator_of<MatMul>(&node)) return simplify_matmul(builder, *matmul, inputs);
  const std::optional<ValueId> source = source_of<Reshape>(builder, inputs[0]);
  if (!source || !belongs_before_reshape(builder, node, *source)) return std::nullopt;
  std::vector<ValueId> operands = inputs;
  operands[0] = *source;
  return builder.reshape(builder.add(node.op, operands), builder.shape(node.output()));
}

}  // namespace

// A node that has moved before a reshape leaves that next to another, which the same sweep then joins with it.
Graph simplify_movements(Graph graph) { return remove_dead_layers(rewrite(std::move(graph), simplify)); }

}  // namespace ridge
