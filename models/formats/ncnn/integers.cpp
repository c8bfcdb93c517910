#include "models/formats/ncnn/integers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"

namespace ridge::ncnn {
namespace {

// ncnn's scales multiply a real value to give the stored one.
Constant blob_scale(const Quantization& quantization) {
  const Encoding encoding = Encoding::of(quantization);
  const int reach =
      encoding.zero == 0 ? INT8_MAX : std::max(encoding.zero - encoding.lowest, encoding.highest - encoding.zero);
  return Constant::filled({1}, INT8_MAX / static_cast<float>(reach) / encoding.scale);
}

// One scale for each of `count` equal parts of the output channels. They are the model's own scales wherever ncnn can
// hold them.
Quantization weight_quantization(const Parameters& given, Index count) {
  const Index channels = given.weights.value().shape()[0];
  const Parameters symmetric = has_symmetric_weights(given) ? given : with_integer_weights({given.weights}, 1);
  Quantization quantization{channel_scales(symmetric.quantization.value(), channels), Shape(channels), -INT8_MAX,
                            INT8_MAX};
  for (Index i = 0; i < count; ++i) {
    const auto part = std::span(quantization.scales).subspan(i * channels / count, channels / count);
    std::ranges::fill(part, std::ranges::max(part));
  }
  return quantization;
}

Parameters slice_channels(Parameters parameters, Range channels) {
  const auto cut = [&](const Constant& whole) {
    Shape shape = whole.shape();
    const Index skipped = channels.begin * (whole.size() / std::exchange(shape[0], channels.size()));
    return Constant(shape, [=](Index first, std::span<float> values) { whole.read(skipped + first, values); });
  };
  const auto keep = [&](auto& list) {
    if (list.size() > 1) list = {list.begin() + channels.begin, list.begin() + channels.end};
  };
  parameters.weights = cut(parameters.weights.value());
  if (parameters.bias) parameters.bias = cut(*parameters.bias);
  keep(parameters.quantization.value().scales);
  keep(parameters.quantization.value().zero_points);
  return parameters;
}

}  // namespace

Graph with_int8_groups_split(const Graph& graph) {
  const Rule split = [](Builder& builder, const Node& node, const auto& inputs) -> std::optional<ValueId> {
    const auto* conv = operator_of<Conv>(&node);
    if (conv == nullptr || conv->groups == 1 || conv->groups == builder.shape(inputs[0])[1] ||
        !is_int8_layer(builder.graph(), node)) {
      return std::nullopt;
    }
    const Index width = builder.shape(inputs[0])[1] / conv->groups;
    const Parameters parameters = builder.graph().parameters(node);
    std::vector<ValueId> parts;
    for (Index group = 0; group < conv->groups; ++group) {
      const Range own = Range{0, conv->channels}.piece(group, conv->groups);
      const ValueId share = builder.add(Slice{1, group * width, width}, {inputs[0]});
      parts.push_back(builder.add(Conv{own.size(), conv->window}, {share}, slice_channels(parameters, own)));
    }
    return builder.add(Concat{1}, parts);
  };
  return propagate_quantization(rewrite(graph, split));
}

Graph with_asymmetric_ranges_as_clamps(Graph graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const ValueId result = node.output();
    const Encoding encoding = graph.values[result].encoding();
    const bool held = selects_values(node) && graph.problem(node).has_one_encoding();
    graph.nodes.push_back(std::move(node));
    if (encoding.zero == 0 || held) continue;
    const Value real{graph.values[result].name, graph.shape(result)};
    graph.nodes.back().outputs[0] = graph.values.size();
    const Activation clamp{Activation::clamp, encoding.rounded(-HUGE_VALF), encoding.rounded(HUGE_VALF)};
    graph.nodes.push_back({real.name, clamp, {graph.values.size()}, {result}});
    graph.values.push_back(real);
  }
  return graph;
}

std::string append_integer_weights(std::string& bytes, const Writing& writing, const Node& node, Index groups,
                                   const Quantization* output) {
  constexpr std::uint32_t kInt8Tag = 0x000d4b38;
  const Parameters parameters = writing.graph().parameters(node);
  const Constant& weights = writing.graph().weights(node);
  const Index channels = weights.shape()[0];
  const Index count = groups > 1 ? groups : channels;
  const Quantization quantization = weight_quantization(parameters, count);
  const std::vector<std::int8_t> stored = stored_bytes(weights, quantization, 0);
  bytes.append(reinterpret_cast<const char*>(&kInt8Tag), sizeof(kInt8Tag));
  bytes.append(reinterpret_cast<const char*>(stored.data()), stored.size());
  bytes.resize(round_up(std::ssize(bytes), sizeof(float)));
  if (parameters.bias) append_floats(bytes, *parameters.bias);
  Tensor scales{{count}};
  for (Index i = 0; i < count; ++i) scales.values.push_back(1 / quantization.scales[i * channels / count]);
  append_floats(bytes, Constant(scales));
  append_floats(bytes, blob_scale(*writing.quantization(node.inputs[0])));
  if (output != nullptr) append_floats(bytes, blob_scale(*output));
  return fmt::format(" 8={}", (groups > 1 ? 1 : 2) + (output != nullptr ? 100 : 0));
}

}  // namespace ridge::ncnn
