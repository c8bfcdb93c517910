#include "models/formats/ncnn/dialect.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/attention_masks.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "models/formats/common/nearest_resize.h"
#include "models/formats/common/writing.h"
#include "models/formats/ncnn/recurrent.h"

namespace ridge::ncnn {
namespace {

bool needs_decomposition(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = operator_of<Pool>(&node)) return counts_part_of_padding(*pool, input);
  if (const auto* resize = operator_of<Resize>(&node)) {
    if (resize->kind == Resize::nearest) return !matches_nearest_rule(*resize, input, nearest_by_ratio());
    return !samples_as(*resize, input, Sampling::half_pixel) && !samples_as(*resize, input, Sampling::align_corners);
  }
  if (const auto* spread = operator_of<DepthToSpace>(&node)) return spread->block[0] != spread->block[1];
  if (const auto* choice = operator_of<Gather>(&node)) return input[choice->axis] > 1;  // or else it is a Tile
  if (operator_of<Binary>(&node) != nullptr) return !has_channel_slopes(graph, node) || input.size() > 4;
  return is_one_of<Slice, Transpose>(node);
}

// A first axis that is not the batch joins the heads, which then need one mask for all. SDPA gives zeros for a wholly
// masked row, so it needs no guard. It takes a scale of 0 for the usual one.
bool has_attention_layer(const Graph& graph, const Node& node, const Attention& attention) {
  if (attention.scale == 0) return false;
  if (graph.shape(node.inputs[0])[0] == graph.batch()) return true;
  return node.inputs.size() < 4 || graph.shape(node.inputs[3])[0] * graph.shape(node.inputs[3])[1] == 1;
}

bool has_equal_pairs(const std::optional<Constant>& table) {
  if (!table) return false;
  const std::vector<float> values = table->values();
  for (std::size_t i = 0; i < values.size(); i += 2) {
    if (values[i] != values[i + 1]) return false;
  }
  return true;
}

// Its heads share their angles, and neighbours that are paired have one angle for both.
bool has_rotary_layer(const Graph& graph, const Node& node, const Rotary& rotary) {
  const Shape& x = graph.shape(node.inputs[0]);
  const auto fits = [&](ValueId table) {
    const Shape& shape = graph.shape(table);
    return shape == Shape{shape[0], 1, x[2], x[3]} &&
           (!rotary.interleaved || has_equal_pairs(graph.values[table].constant));
  };
  return x.size() == 4 && x[0] == graph.batch() && fits(node.inputs[1]) && fits(node.inputs[2]);
}

ValueId attention_by_heads(Builder& builder, Attention attention, std::vector<ValueId> inputs) {
  const std::vector shapes = {builder.shape(inputs[0]), builder.shape(inputs[1]), builder.shape(inputs[2])};
  const bool joins_heads = shapes[0].size() == 3;
  const Shape swap_heads = {0, 2, 1, 3};
  const std::optional<ValueId> mask = explicit_mask(builder, attention, inputs);
  attention.causal = false;
  inputs.resize(3);
  for (std::size_t i = 0; i < 3 && joins_heads; ++i) {
    const Shape by_token = in_order(attention.input_view(shapes, i).shape, swap_heads);
    inputs[i] = transpose(builder, builder.reshape(inputs[i], by_token), swap_heads);
  }
  if (mask) inputs.push_back(broadcast(builder, *mask, {builder.shape(inputs[0])[2], builder.shape(inputs[1])[2]}));
  const ValueId mixed = builder.add(attention, inputs);
  return joins_heads ? builder.reshape(transpose(builder, mixed, swap_heads), {shapes[0][0], shapes[0][1], -1}) : mixed;
}

std::optional<ValueId> with_right_transposed(Builder& builder, MatMul matmul, const std::vector<ValueId>& inputs) {
  const Node* before = builder.producer(inputs[1]);
  const auto* swap = operator_of<Transpose>(before);
  if (swap == nullptr || builder.graph().values[inputs[1]].is_quantized()) return std::nullopt;
  Shape order = swap->order;
  std::iter_swap(order.end() - 1, order.end() - 2);
  if (!std::ranges::is_sorted(order)) return std::nullopt;
  matmul.transposes_right = !matmul.transposes_right;
  return builder.add(matmul, {inputs[0], before->inputs[0]});
}

std::optional<ValueId> fit_to_layer(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  if (const auto* attention = operator_of<Attention>(&node)) return attention_by_heads(builder, *attention, inputs);
  if (const auto* matmul = operator_of<MatMul>(&node)) return with_right_transposed(builder, *matmul, inputs);
  return std::nullopt;
}

}  // namespace

bool keeps_whole(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* attention = operator_of<Attention>(&node)) return has_attention_layer(graph, node, *attention);
  if (const auto* rotary = operator_of<Rotary>(&node)) return has_rotary_layer(graph, node, *rotary);
  if (is_one_of<Recurrent>(node)) return has_recurrent_layer(graph, node);
  if (const auto* matmul = operator_of<MatMul>(&node)) return !matmul->transposes_left;
  if (const auto* sums = operator_of<CumSum>(&node)) return !sums->exclusive && !sums->reverse;
  if (const auto* pool = operator_of<Pool3d>(&node)) return !counts_part_of_padding(*pool);
  if (const auto* norm = operator_of<RmsNorm>(&node)) {
    return norm_operand(graph, node, 1, {norm->axis, std::ssize(input)}).has_value();
  }
  if (is_one_of<GroupNorm>(node)) {
    return input[0] == graph.batch() && input.size() <= 5 && norm_operand(graph, node, 1, {1, 2}) &&
           norm_operand(graph, node, 2, {1, 2});
  }
  if (const auto* choice = operator_of<Gather>(&node))
    return choice->axis == 0 && graph.values[node.inputs[0]].constant;
  // A LayerNorm comes as a Normalize, which is written with the scale and the shift after it.
  return is_one_of<Conv3d, Deconv3d>(node);
}

Graph in_ncnn_dialect(const Graph& graph) {
  const Graph fitted = fold_constants(remove_dead_layers(rewrite(graph, fit_to_layer)));
  return decompose_nodes(fitted, needs_decomposition);
}

}  // namespace ridge::ncnn
