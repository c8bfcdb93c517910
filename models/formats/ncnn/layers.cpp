#include "models/formats/ncnn/layers.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/ncnn/expression.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

const LayerTable& layer_table() {
  static const LayerTable table = [] {
    LayerTable all;
    for (const auto part : {activation_layers, arithmetic_layers, norm_layers, gemm_layers, recurrent_layers,
                            reshaping_layers, slicing_layers, window_layers}) {
      all.merge(part());
    }
    return all;
  }();
  return table;
}

ValueId fused_activation(Layer& layer, ValueId x) {
  const Index type = layer.settings.integer(9);
  const std::vector<float> values = layer.settings.reals(10);
  const auto value = [&](std::size_t i) {
    if (i >= values.size()) fail("its activation needs {} values in array 10", i + 1);
    return values[i];
  };
  switch (type) {
    case 0: return x;
    case 1: return layer.builder.activate(x, Activation::relu());
    case 2: return layer.builder.activate(x, {Activation::leaky, value(0)});
    case 3: return layer.builder.activate(x, {Activation::clamp, value(0), value(1)});
    case 4: return layer.builder.activate(x, {Activation::sigmoid});
    case 5: return layer.builder.add(Unary{Unary::mish}, {x});
    case 6: return layer.builder.activate(x, {Activation::hard_swish, value(0), value(1)});
    default: fail("its activation type {} is not supported", type);
  }
}

}  // namespace

ValueId Layer::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, and needs more", inputs.size());
  return inputs[index];
}

ImageShape Layer::image(std::size_t index) const {
  if (shape(index).size() != 4)
    fail("it needs a blob of channels, height and width, and has {}", shape_text(shape(index)));
  return ImageShape(shape(index));
}

Index Layer::axis(Index own) const {
  if (own < 1 - rank() || own >= rank() - 1) fail("its input of {} has no axis {}", shape_text(shape()), own);
  return own < 0 ? own + rank() : own + 1;
}

Shape Layer::evaluate(int id) const {
  const std::string expression = settings.text(id);
  if (expression.empty()) return {};
  return evaluate_list(expression, [&](std::size_t index) { return shape(index); });
}

ValueId apply_weights(Layer& layer, const Op& op, ValueId x) {
  const Stored& stored = layer.stored;
  if (stored.parameters.empty()) fail("weights that come from another layer are not supported");
  if (stored.input) x = quantize(layer.builder, x, *stored.input);
  const ValueId y = fused_activation(layer, layer.builder.add(op, {x}, stored.parameters[0]));
  return stored.output ? quantize(layer.builder, y, *stored.output) : y;
}

std::vector<ValueId> inputs_at_one_batch(const Layer& layer) {
  Index batch = 1;
  for (const ValueId input : layer.inputs) batch = std::max(batch, layer.builder.shape(input)[0]);
  std::vector<ValueId> inputs;
  for (const ValueId input : layer.inputs) {
    Shape shape = layer.builder.shape(input);
    shape[0] = batch;
    inputs.push_back(broadcast(layer.builder, input, shape));
  }
  return inputs;
}

LayerRole layer_role(const std::string& type) {
  if (type == "Input") return LayerRole::input;
  if (type.ends_with("DetectionOutput") || type == "Proposal") return LayerRole::detection;
  if (type == "PriorBox") return LayerRole::anchors;
  return layer_table().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

std::vector<ValueId> add_layer(const std::string& type, Layer& layer) { return layer_table().at(type)(layer); }

}  // namespace ridge::ncnn
