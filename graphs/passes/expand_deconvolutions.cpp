#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

// The sub-pixel decomposition of one axis. Before padding is cropped, output `stride * q + phase` sums the inputs just
// below q, each through the tap that lands on that phase.
struct Phases {
  Phases(const Slide& slide, Index inputs, Index outputs) : own(slide) {
    const Index reach = (slide.span() - 1) / slide.stride;
    const Index first = std::min(slide.pad_before / slide.stride, reach);
    const Index last = (slide.pad_before + outputs - 1) / slide.stride;
    gathering = {.kernel = reach + 1, .pad_before = reach - first, .pad_after = std::max(last + 1 - inputs, Index{0})};
    skipped = slide.pad_before - first * slide.stride;
  }

  // The transposed convolution's tap that stands at a tap of the gathering window, if any does.
  std::optional<Index> tap(Index phase, Index gathering_tap) const {
    const Index distance = (gathering.kernel - 1 - gathering_tap) * own.stride + phase;
    if (distance % own.dilation != 0 || distance >= own.span()) return std::nullopt;
    return distance / own.dilation;
  }

  Slide own;
  Slide gathering;
  Index skipped;  // how many outputs of the DepthToSpace are cropped at the start
};

// The convolution's channels are [phase, channel], as DepthToSpace takes them, but groups need [channel, phase].
struct Expansion {
  Index phases() const { return axes[0].own.stride * axes[1].own.stride; }
  Index channel_of(Index filter) const { return deconv.groups > 1 ? filter / phases() : filter % deconv.channels; }
  Index phase_of(Index filter) const { return deconv.groups > 1 ? filter % phases() : filter / deconv.channels; }

  Deconv deconv;
  std::array<Phases, 2> axes;
};

Constant phase_weights(const Expansion& expansion, const Constant& weights, const Shape& shape) {
  const auto held = std::make_shared<std::vector<float>>();
  return Constant(shape, [=](Index first, std::span<float> values) {
    if (held->empty()) *held = weights.values();
    const auto& [down, across] = expansion.axes;
    for (float& value : values) {
      const Index plane = first / (shape[2] * shape[3]);
      const Index phase = expansion.phase_of(plane / shape[1]);
      const std::optional<Index> y = down.tap(phase / across.own.stride, first / shape[3] % shape[2]);
      const std::optional<Index> x = across.tap(phase % across.own.stride, first % shape[3]);
      const Index source = expansion.channel_of(plane / shape[1]) * shape[1] + plane % shape[1];
      value = y && x ? (*held)[(source * down.own.kernel + *y) * across.own.kernel + *x] : 0;
      ++first;
    }
  });
}

Constant phase_bias(const Expansion& expansion, const Constant& bias) {
  const std::vector<float> own = bias.values();
  Tensor spread{{bias.size() * expansion.phases()}};
  for (Index filter = 0; filter < spread.shape[0]; ++filter) spread.values.push_back(own[expansion.channel_of(filter)]);
  return Constant(spread);
}

std::optional<ValueId> expand(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  const auto* deconv = std::get_if<Deconv>(&node.op);
  if (deconv == nullptr) return std::nullopt;
  const Shape input = builder.shape(inputs[0]);
  const Value output = builder.graph().values[node.output()];
  const Expansion expansion{
      *deconv,
      {Phases(deconv->window[0], input[2], output.shape[2]), Phases(deconv->window[1], input[3], output.shape[3])}};
  const auto& [down, across] = expansion.axes;
  ValueId last = inputs[0];
  // What follows the convolution only moves values, so they can be quantised at once.
  const auto add = [&](const Op& op, Parameters parameters = {}) {
    last = builder.add(op, {last}, std::move(parameters));
    builder.graph().values[last].type = output.type;
    builder.graph().values[last].quantization = output.quantization;
  };

  const Conv conv{deconv->channels * expansion.phases(), {down.gathering, across.gathering}, deconv->groups};
  const Parameters own = builder.graph().parameters(node);
  Parameters parameters{phase_weights(expansion, own.weights.value(), conv.weight_shape(input))};
  if (own.bias) parameters.bias = phase_bias(expansion, *own.bias);
  add(conv, parameters);
  if (expansion.phases() > 1 && deconv->groups > 1) add(Shuffle{deconv->channels});
  if (expansion.phases() > 1) add(DepthToSpace{{down.own.stride, across.own.stride}});
  for (const Index axis : {2, 3}) {
    if (builder.shape(last)[axis] != output.shape[axis])
      add(Slice{axis, expansion.axes[axis - 2].skipped, output.shape[axis]});
  }
  return last;
}

}  // namespace

Graph expand_deconvolutions(Graph graph) {
  const auto is_deconvolution = [](const Node& node) { return operator_of<Deconv>(&node) != nullptr; };
  return std::ranges::any_of(graph.nodes, is_deconvolution) ? rewrite(std::move(graph), expand) : std::move(graph);
}

}  // namespace ridge
