#include "bench/validation/network_check.h"

#include <algorithm>
#include <cmath>

#include "bench/validation/near_ties.h"
#include "bench/validation/reference_cache.h"
#include "bench/validation/selected_rows.h"
#include "bench/worker/model_options.h"
#include "graphs/execution/executor.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/calibration.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/ncnn/integers.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

// The softmax that makes a value, perhaps through reshapes and the clamp that stands for a quantised range.
std::optional<FinalSoftmax> softmax_behind(const Graph& graph, const std::vector<const Node*>& producers, ValueId value,
                                           ValueId& logits) {
  std::optional<Encoding> stored;
  for (;; value = logits) {
    const Node* node = producers[value];
    if (node == nullptr) return std::nullopt;
    logits = node->inputs[0];
    if (graph.values[value].is_quantized() && !stored) stored = graph.values[value].encoding();
    if (const auto* softmax = std::get_if<Softmax>(&node->op)) return FinalSoftmax{.op = *softmax, .stored = stored};
    if (is_range_clamp(graph, *node)) {
      stored = Encoding::of(graph.values[value].quantization.value());
    } else if (!std::holds_alternative<Reshape>(node->op)) {
      return std::nullopt;
    }
  }
}

std::vector<Tensor> evaluate_with_cache(const Graph& graph, const std::vector<Tensor>* inputs) {
  std::vector<Tensor> like;
  for (const Port& output : graph.outputs)
    like.push_back({.shape = graph.shape(output.value), .type = graph.type(output.value)});
  return cached_outputs(graph, inputs, like, [&] {
    return evaluate(graph, find_provider("reference"), machine().usable_cpus(),
                    inputs != nullptr ? *inputs : seeded_inputs(graph));
  });
}

// ncnn has no zero points. It quantises only the inputs of convolutions and GEMMs, to a symmetric range.
Graph rounded_as_in_ncnn(Graph graph) {
  const Graph given = ncnn::with_asymmetric_ranges_as_clamps(graph);
  graph = given;
  graph.nodes.clear();
  for (Value& value : graph.values) value.type = logical_type(value.type);
  for (Node node : given.nodes) {
    if (is_int8_layer(given, node)) {
      Value rounded = given.values[node.inputs[0]];
      const Encoding encoding = rounded.encoding();
      const int reach =
          encoding.zero == 0 ? INT8_MAX : std::max(encoding.zero - encoding.lowest, encoding.highest - encoding.zero);
      rounded.quantization = {{encoding.scale * static_cast<float>(reach) / INT8_MAX}, {0}, -INT8_MAX, INT8_MAX};
      const Parameters parameters = with_weights_within(given.parameters(node), rounded.encoding().scale, 8);
      graph.nodes.push_back({node.name, Activation(), {node.inputs[0]}, {graph.values.size()}});
      node.inputs[0] = graph.values.size();
      graph.values.push_back(rounded);
      graph.set_parameters(node, parameters);
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace

Model load_requested(const protocol::Load& request) { return load_model(request.model, model_options(request)); }

CheckedModel with_logits(Model model) {
  CheckedModel checked{std::move(model)};
  Graph& graph = checked.model.graph;
  graph = remove_dead_layers(std::move(graph));
  std::vector<const Node*> producers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) producers[output] = &node;
  }
  for (std::size_t i = 0, count = graph.outputs.size(); i < count; ++i) {
    ValueId logits = 0;
    const std::optional<FinalSoftmax> softmax = softmax_behind(graph, producers, graph.outputs[i].value, logits);
    if (!softmax) continue;
    checked.softmaxes.push_back({softmax->op, i, graph.outputs.size(), softmax->stored});
    graph.outputs.push_back({graph.outputs[i].name + "_logits", logits});
  }
  return checked;
}

std::vector<Tensor> reference_outputs(const Graph& graph, Precision precision, const Ranges& ranges, IntegerRules rules,
                                      const std::vector<Tensor>* inputs) {
  const bool is_halved = is_16_bit(precision);
  // No engine rounds the inside of a norm to 16 bits. In f16 its squares would overflow.
  Graph lowered =
      in_precision(is_halved ? recognise_norms(fold_for_quantizing(graph)) : graph, precision, ranges, rules);
  if (precision == Precision::int8 && rules.symmetric) lowered = rounded_as_in_ncnn(std::move(lowered));
  std::vector<Tensor> outputs = evaluate_with_cache(lowered, inputs);
  if (precision == Precision::f16 && !std::ranges::all_of(outputs, is_finite)) {
    fail<Overflow>("in f16, whose largest value is 65504, the model's outputs are not finite");
  }
  return outputs;
}

std::vector<Tensor> perturbed(std::vector<Tensor> inputs, Precision precision) {
  constexpr std::array kShares = {1e-5F, 1e-3F, 8e-3F, 1e-2F};
  const float share = kShares.at(static_cast<int>(arithmetic_of(precision)));
  constexpr std::uint64_t kSeed = 999;  // that of no input or weight
  for (Tensor& input : inputs) {
    if (is_integral(input.type)) continue;
    const std::vector<float> noise = seeded_tensor(input.shape, kSeed).values;
    for (std::size_t i = 0; i < noise.size(); ++i) input.values[i] *= 1 + share * noise[i];
  }
  return inputs;
}

AccuracyCheck check_outputs(const CheckedModel& checked, const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, Precision precision,
                            const std::vector<Tensor>& rounded_otherwise) {
  const Graph graph = precision == Precision::int8 ? checked.model.graph : with_plain_layers(checked.model.graph);
  const std::vector<OutputParts> parts = find_output_parts(graph);
  SelectedRows rows(graph, expected, parts, precision);
  if (!rows.outputs().empty()) {
    // The rows of `rounded_otherwise` may be in another order, so this allows nothing for rounding.
    AccuracyCheck in_order = check_accuracy(actual, expected, checked.softmaxes, precision, parts, expected);
    if (in_order.holds() || !std::ranges::all_of(expected, is_finite)) return in_order;
    rows.list_candidates(graph, inputs);
  }
  const std::vector<Tensor> nearest = rows.nearest_to(actual);
  const std::vector<Tensor> given =
      without_flipped_ties(graph, inputs, actual, nearest, precision, rounded_otherwise, rows.outputs());
  const auto check_beside = [&](std::vector<Tensor> others) {
    // Selected rows are those of the graph as it is, and so are not rounded as the engine's are.
    return check_accuracy(given, nearest, checked.softmaxes, precision, parts,
                          rows.aligned_with(nearest, std::move(others)),
                          has_dynamic_layers(graph) || !rows.outputs().empty());
  };
  // Where reference cannot reproduce a file's quantisation, both tensors are its f32 outputs, and say nothing about
  // rounding.
  if (precision == Precision::int8 &&
      std::ranges::equal(expected, rounded_otherwise, {}, &Tensor::values, &Tensor::values)) {
    return check_beside({});
  }
  if (precision != Precision::f32) return check_beside(rounded_otherwise);
  AccuracyCheck found = check_beside({});
  if (found.holds() || found.error > kNetworkTolerance) return found;
  return check_beside(
      evaluate(graph, find_provider("reference"), machine().usable_cpus(), perturbed(inputs, precision)));
}

}  // namespace ridge
