#include <cmath>
#include <utility>

#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"
#include "kernels/core/integer.h"

namespace ridge {
namespace {

// A constant's value for each output channel of `producer`, if it varies along no other axis.
std::optional<std::vector<float>> channel_values(const Graph& graph, const Node& producer, ValueId operand) {
  const std::optional<Constant>& constant = graph.values[operand].constant;
  if (!constant) return std::nullopt;
  const Shape& output = graph.shape(producer.output());
  const std::size_t axis = has_channels_at_end(producer.op) ? output.size() - 1 : 1;
  if (constant->size() == 1) return std::vector(output[axis], constant->values()[0]);
  if (constant->size() == output[axis] && constant->shape()[axis] == output[axis]) return constant->values();
  return std::nullopt;
}

// Symmetrically quantised weights keep their integer values, up to sign, so the factors go into their scales.
std::optional<Quantization> rescaled(const Parameters& parameters, const std::vector<float>& factors) {
  const std::optional<Quantization>& given = parameters.quantization;
  if (!given || given->lowest != -given->highest || !has_symmetric_weights(parameters)) return std::nullopt;
  Quantization made{channel_scales(*given, std::ssize(factors)), Shape(factors.size()), given->lowest, given->highest};
  for (std::size_t i = 0; i < factors.size(); ++i) made.scales[i] *= factors[i] != 0 ? std::abs(factors[i]) : 1;
  return made;
}

bool absorb_scale(Graph& graph, Node& producer, const Node& consumer, std::size_t operand) {
  const auto* binary = std::get_if<Binary>(&consumer.op);
  if (binary == nullptr || !has_weights(producer.op) || !producer.epilogue.empty() || !consumer.epilogue.empty())
    return false;
  const bool inverse = operand == 0 && (binary->kind == Binary::subtract || binary->kind == Binary::divide);
  if (binary->kind != Binary::add && binary->kind != Binary::multiply && !inverse) return false;
  std::optional<std::vector<float>> values = channel_values(graph, producer, consumer.inputs[1 - operand]);
  if (!values || graph.shape(consumer.output()) != graph.shape(producer.output())) return false;

  Parameters parameters = graph.parameters(producer);
  if (binary->kind == Binary::add || binary->kind == Binary::subtract) {
    std::vector<float> bias = parameters.bias_values();
    for (std::size_t i = 0; i < bias.size(); ++i) bias[i] += inverse ? -(*values)[i] : (*values)[i];
    parameters.bias = Constant(Tensor{{std::ssize(*values)}, std::move(bias)});
  } else {
    for (float& value : *values) value = inverse ? 1 / value : value;
    parameters.weights = graph.weights(producer).scaled(*values);
    parameters.quantization = rescaled(parameters, *values);
    // A layer in dynamic int8 cannot do without it.
    if (is_composite(producer.op) && graph.parameters(producer).quantization && !parameters.quantization) return false;
    if (parameters.bias) parameters.bias = parameters.bias->scaled(*values);
  }
  graph.set_parameters(producer, parameters);
  return true;
}

}  // namespace

Graph fold_scales(Graph graph) { return merge_into_producers(std::move(graph), absorb_scale); }

}  // namespace ridge
