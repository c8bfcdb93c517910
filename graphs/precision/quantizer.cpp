#include "graphs/precision/quantizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"

namespace ridge {
namespace {

bool is_clamp(const Node& node) {
  const auto* activation = std::get_if<Activation>(&node.op);
  return activation != nullptr && activation->kind == Activation::clamp;
}

bool is_plain_addition(const Graph& graph, const Node& node) {
  const auto* binary = std::get_if<Binary>(&node.op);
  return binary != nullptr && binary->kind == Binary::add && !is_integral(graph.type(node.output())) &&
         graph.shape(node.inputs[0]) == graph.shape(node.inputs[1]);
}

// Whether a node's inputs and output share one scale, so that it can copy int8 values without requantising. TFLite
// requires the same of an average pooling that is not global.
bool shares_scale(const Graph& graph, const Node& node) {
  const auto* pool = std::get_if<Pool>(&node.op);
  return selects_values(node) || (pool != nullptr && !pool->is_global(graph.shape(node.inputs[0])));
}

// For each value, the one that is stored in its place: the output of a clamp that will be fused into its kernel, or
// else itself.
std::vector<ValueId> find_results(const Graph& graph) {
  const std::vector<int> readers = graph.reader_counts();
  std::vector<ValueId> results(graph.values.size());
  std::iota(results.begin(), results.end(), 0);
  std::vector<bool> takes_clamp(graph.values.size());
  for (const Node& node : graph.nodes) {
    takes_clamp[node.output()] = has_weights(node.op) || is_plain_addition(graph, node);
    const ValueId input = node.inputs[0];
    if (is_clamp(node) && takes_clamp[input] && readers[input] == 1) results[input] = node.output();
  }
  return results;
}

Quantization quantization_for_range(std::array<float, 2> range, bool symmetric) {
  const float min_span = range[0] < 0 || range[1] > 0 ? 1e-12F : 1e-6F;  // the second is for one that was always zero
  const float low = std::min(range[0], 0.0F);
  const float high = std::max(range[1], min_span);
  if (symmetric) return {{std::max(-low, high) / INT8_MAX}, {0}, -INT8_MAX, INT8_MAX};
  const float scale = high / UINT8_MAX - low / UINT8_MAX;
  return {{scale}, {INT8_MIN + std::lround(-low / scale)}};
}

// Files and libraries hold the bias as whole steps, which are coarse where the input has a wide range. The graph has
// the same, so that the error that is measured on it is that of its file.
Parameters with_integer_bias(Parameters parameters, float input_scale) {
  if (!parameters.bias) return parameters;
  const IntegerBias bias(parameters, input_scale);
  Tensor rounded{parameters.bias->shape()};
  for (std::size_t i = 0; i < bias.steps.size(); ++i)
    rounded.values.push_back(static_cast<float>(bias.steps[i]) * bias.scales[i]);
  parameters.bias = Constant(std::move(rounded));
  return parameters;
}

// A union-find over the tensors that share a scale. Each set has one range, which covers all its tensors.
class SharedRanges {
 public:
  SharedRanges(const Graph& graph, const std::vector<bool>& quantized, Ranges ranges)
      : ranges_(std::move(ranges)), representatives_(ranges_.size()) {
    std::iota(representatives_.begin(), representatives_.end(), 0);
    for (const Node& node : graph.nodes) {
      for (const ValueId input : node.value_inputs()) {
        if (!shares_scale(graph, node) || !quantized[node.output()] || !quantized[input]) continue;
        const ValueId from = representative_of(input);
        const ValueId to = representative_of(node.output());
        ranges_[to] = range_union(ranges_[to], ranges_[from]);
        representatives_[from] = to;
      }
    }
  }

  std::array<float, 2>& of(ValueId value) { return ranges_[representative_of(value)]; }

 private:
  ValueId representative_of(ValueId value) {
    while (representatives_[value] != value)
      value = representatives_[value] = representatives_[representatives_[value]];
    return value;
  }

  Ranges ranges_;
  std::vector<ValueId> representatives_;
};

}  // namespace

Graph fold_for_quantizing(Graph graph) {
  graph.tensors.clear();
  for (Value& value : graph.values) value.quantization.reset();
  // The scale of an attention may fold into the weights before it, and the parts of a Conv3d have int8 kernels.
  graph = decompose_nodes(with_plain_layers(std::move(graph)), [](const Graph&, const Node& node) {
    return std::holds_alternative<Attention>(node.op) || std::holds_alternative<Conv3d>(node.op);
  });
  return remove_dead_layers(fold_scales(recognise_shuffles(fold_constants(remove_dead_layers(std::move(graph))))));
}

std::vector<const Node*> quantizable_layers(const Graph& graph) {
  std::vector<const Node*> layers;
  for (const Node& node : graph.nodes) {
    if (!std::holds_alternative<Conv>(node.op) && !std::holds_alternative<Gemm>(node.op)) continue;
    const Constant& weights = graph.weights(node);
    if (weights.size() / weights.shape()[0] <= kMaxIntegerDepth) layers.push_back(&node);
  }
  return layers;
}

std::vector<bool> tensors_to_quantize(const Graph& graph, const std::set<ValueId>& kept) {
  const std::vector<ValueId> results = find_results(graph);
  std::vector<bool> quantized(graph.values.size());
  for (const Node* layer : quantizable_layers(graph)) {
    if (!kept.contains(layer->output())) quantized[layer->inputs[0]] = quantized[results[layer->output()]] = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool has_kernel =
        selects_values(*node) || std::holds_alternative<Pool>(node->op) || is_plain_addition(graph, *node);
    const auto is_constant = [&](ValueId input) { return graph.values[input].constant.has_value(); };
    if (!has_kernel || !quantized[results[node->output()]] || std::ranges::any_of(node->value_inputs(), is_constant))
      continue;
    for (const ValueId input : node->value_inputs()) quantized[input] = true;
  }
  return quantized;
}

Graph quantize_graph(Graph graph, const Ranges& ranges, const QuantizerSettings& settings) {
  const std::vector<bool> quantized = tensors_to_quantize(graph, settings.kept);
  const std::vector<ValueId> results = find_results(graph);
  SharedRanges shared(graph, quantized, ranges);
  const auto quantization_of = [&](ValueId value) {
    return quantization_for_range(shared.of(value), settings.rules.symmetric);
  };
  // XNNPACK, and so LiteRT, refuses a layer whose requantisation scale (input scale over output scale) reaches 256. So
  // fine an output scale would add no information anyway.
  const auto limit_scale_ratio = [&](ValueId output, float source_scale) {
    constexpr float kMaxScaleRatio = 64;
    if (quantization_of(output).scales[0] * kMaxScaleRatio < source_scale)
      shared.of(output)[1] = UINT8_MAX * source_scale / kMaxScaleRatio;
  };
  std::set<ValueId> layers;
  for (const Node* layer : quantizable_layers(graph)) layers.insert(layer->output());
  for (Node& node : graph.nodes) {
    if (layers.contains(node.output()) && !settings.kept.contains(node.output())) {
      const float input_scale = quantization_of(node.inputs[0]).scales[0];
      const Parameters parameters = with_integer_bias(
          with_integer_weights(graph.parameters(node), input_scale, settings.rules.weight_bits), input_scale);
      graph.set_parameters(node, parameters);
      limit_scale_ratio(results[node.output()], input_scale * std::ranges::max(parameters.quantization.value().scales));
    } else if (is_plain_addition(graph, node) || std::holds_alternative<Pool>(node.op)) {
      for (const ValueId input : node.inputs) {
        if (quantized[input]) limit_scale_ratio(results[node.output()], quantization_of(input).scales[0]);
      }
    }
  }
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (quantized[value]) graph.values[value].quantization = quantization_of(value);
  }
  return in_int8(std::move(graph));
}

}  // namespace ridge
