#include "models/formats/channels_last/coverage.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "models/formats/channels_last/engine_types.h"
#include "models/formats/common/nearest_resize.h"

namespace ridge::channels_last {
namespace {

bool is_expressible(const Graph& graph, const Node& node) {
  const auto* deconv = operator_of<Deconv>(&node);
  return deconv == nullptr || (deconv->groups == 1 && !is_dilated(deconv->window) &&
                               named_padding(deconv->window, graph.shape(node.output())));
}

bool needs_decomposition(const Graph& graph, const Node& node, Target target) {
  const bool is_lite = target == Target::tflite;
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* conv = operator_of<Conv>(&node)) {
    // With oneDNN's kernels on, as they are with AVX-512, TensorFlow aborts on a depthwise one with explicit padding.
    const bool takes_any_padding = !is_lite && !takes_depthwise_kernel(*conv, input, target);
    return !takes_any_padding && !named_padding(conv->window, input);
  }
  if (const auto* pool = operator_of<Pool>(&node)) {
    const bool takes_any_padding = !is_lite && pool->kind == Pool::max && !pads_past_kernel(pool->window);
    return pool->is_global(input) || pool->divides_by_padding(input) ||
           (!takes_any_padding && !named_padding(pool->window, input));
  }
  if (const auto* activation = operator_of<Activation>(&node)) {
    return fusable_name(*activation).empty() && activation->kind != Activation::leaky && !is_identity(node) &&
           !(is_lite && *activation == kUsualHardSwish);
  }
  if (const auto* unary = operator_of<Unary>(&node)) {
    const std::set lacking = is_lite ? std::set{Unary::reciprocal, Unary::softplus, Unary::mish}
                                     : std::set{Unary::gelu, Unary::gelu_tanh, Unary::mish};
    return lacking.contains(unary->kind) || (unary->kind == Unary::elu && unary->a != 1);
  }
  if (is_one_of<Resize>(node)) return !engine_sampling(graph, node);
  if (const auto* spread = operator_of<DepthToSpace>(&node)) return spread->block[0] != spread->block[1];
  if (const auto* part = operator_of<Slice>(&node)) return part->step < 0;
  if (is_one_of<Binary>(node)) return !is_lite || !has_channel_slopes(graph, node);
  return is_one_of<Normalize>(node) || !is_expressible(graph, node);
}

// TensorFlow's operators on volumes have no groups, no dilation and no explicit padding.
bool is_plain_on_volumes(const Graph& graph, const Node& node) {
  const auto slides_plainly = [&](const auto& op, ValueId larger) {
    return !is_dilated(volume_window(op)) && named_padding(volume_window(op), graph.shape(larger));
  };
  if (const auto* conv = operator_of<Conv3d>(&node)) {
    return conv->plane.groups == 1 && slides_plainly(*conv, node.inputs[0]);
  }
  if (const auto* deconv = operator_of<Deconv3d>(&node)) {
    return deconv->plane.groups == 1 && slides_plainly(*deconv, node.output());
  }
  const auto* pool = operator_of<Pool3d>(&node);
  if (pool == nullptr || !slides_plainly(*pool, node.inputs[0])) return false;
  const bool pads = is_padded(pool->plane.window) || pool->depth.pad_before + pool->depth.pad_after > 0;
  return pool->plane.kind == Pool::max || !pool->plane.count_padding || !pads;
}

// TFLite's recurrent layers have constant weights and one activation, and start from zeros.
bool is_sequence_operator(const Graph& graph, const Node& node, const Recurrent& op) {
  const auto is_constant = [&](ValueId value) { return graph.values[value].constant.has_value(); };
  if (op.clip != Activation::kUnbounded || !std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant) ||
      !holds_only_zeros(graph.values[node.inputs[4]].constant)) {
    return false;
  }
  if (op.kind == Recurrent::lstm) return op.activations == Recurrent().activations && !op.couples_gates;
  return op.kind == Recurrent::rnn &&
         (op.activations[1].kind == Activation::tanh || !fusable_name(op.activations[1]).empty());
}

// LiteRT runs those without XNNPACK, one item of the batch at a time. That beats the unrolled steps only for an LSTM on
// one item, or where they are too many: XNNPACK packs the weights again for each.
bool is_faster_unrolled(const Graph& graph, const Node& node, const Recurrent& op) {
  constexpr Index kMostSteps = 1024;
  constexpr Index kMostPackedWeights = Index{1} << 26;
  const Shape& input = graph.shape(node.inputs[0]);
  return (op.kind != Recurrent::lstm || input[1] > 1) && input[0] <= kMostSteps &&
         input[0] * element_count(graph.shape(node.inputs[2])) <= kMostPackedWeights;
}

// TFLite's LSTM does not give its last cell state, and only the whole graph shows whether that is read.
Graph without_lstms_that_give_cells(Graph graph) {
  std::set<ValueId> results;
  for (const Node& node : graph.nodes) {
    if (is_last_cell_read(graph, node)) results.insert(node.output());
  }
  return decompose_nodes(std::move(graph), [&](const Graph& /*graph*/, const Node& node) {
    return is_one_of<Recurrent>(node) && results.contains(node.output());
  });
}

}  // namespace

std::optional<std::string> named_padding(std::span<const Slide> window, const Shape& input) {
  bool is_valid = true;
  bool is_same = true;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Slide& slide = window[axis];
    const Index size = input[2 + axis];
    is_valid = is_valid && slide_alike(slide, {slide.kernel, slide.stride, slide.dilation}, size);
    is_same = is_same && slide_alike(slide, slide.padded_same(size), size);
  }
  if (!is_valid && !is_same) return std::nullopt;
  return is_valid ? "VALID" : "SAME";
}

bool takes_depthwise_kernel(const Conv& conv, const Shape& input, Target target) {
  // TensorFlow's has one stride and no dilation.
  const bool is_plain = conv.window[0].stride == conv.window[1].stride && !is_dilated(conv.window);
  return conv.groups > 1 && conv.groups == input[1] && (is_plain || target == Target::tflite);
}

std::string fusable_name(const Activation& activation) {
  if (activation == Activation::relu()) return "Relu";
  return activation == kRelu6 ? "Relu6" : "";
}

std::optional<Sampling> engine_sampling(const Graph& graph, const Node& node) {
  const auto& resize = std::get<Resize>(node.op);
  const Shape& input = graph.shape(node.inputs[0]);
  if (resize.kind == Resize::linear) return sampling_of(resize, input);
  const bool holds_bytes = graph.values[node.output()].is_quantized();
  if (matches_nearest_rule(resize, input, holds_bytes ? nearest_by_fixed_point_ratio : nearest_by_ratio()))
    return Sampling::asymmetric;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(false, true))) return Sampling::half_pixel;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(true, false))) return Sampling::align_corners;
  return std::nullopt;
}

bool has_dynamic_range_weights(const Graph& graph, const Node& node) {
  const Parameters parameters = graph.parameters(node);
  return parameters.quantization && parameters.quantization->fits_a_byte() && has_symmetric_weights(parameters);
}

// TFLite has CONV_3D and CONV_3D_TRANSPOSE too, but XNNPACK runs their decompositions about twice as fast.
bool keeps_whole(const Graph& graph, const Node& node, Target target) {
  if (is_one_of<MatMul, CumSum>(node)) return true;
  if (target == Target::tensorflow) return is_plain_on_volumes(graph, node);
  if (is_dynamic_layer(node)) return has_dynamic_range_weights(graph, node);
  const auto* op = operator_of<Recurrent>(&node);
  return op != nullptr && is_sequence_operator(graph, node, *op) && !is_faster_unrolled(graph, node, *op);
}

Graph in_engine_operators(Graph graph, Target target) {
  const auto wanted = [&](const Graph& own, const Node& node) { return needs_decomposition(own, node, target); };
  graph = without_lstms_that_give_cells(with_plain_layers(std::move(graph)));
  graph = decompose_nodes(with_engine_arithmetic(std::move(graph), target), wanted);
  const bool is_done = std::ranges::all_of(graph.nodes, [&](const Node& node) { return is_expressible(graph, node); });
  if (is_done) return graph;
  return decompose_nodes(expand_deconvolutions(std::move(graph)), wanted);
}

}  // namespace ridge::channels_last
