#include <algorithm>

#include "models/formats/channels_last/description.h"

namespace ridge::channels_last {
namespace {

// How many layers to look through, between an input and its first convolution or between a filter and its constant.
constexpr int kMaxSteps = 16;

// The Enter of a value that changes from round to round feeds a Merge, which is refused.
bool is_gate(const LayerRecord& layer) { return layer.op == "Switch" || layer.op == "Enter"; }

class Neighbours {
 public:
  explicit Neighbours(const Description& description) : description_(description) {
    for (const LayerRecord& layer : description.layers) {
      if (layer.links.inputs.empty() || layer.links.outputs.empty()) continue;
      for (const std::string& name : layer.links.outputs) makers_.emplace(name, &layer);
      if (layer.op == "Shape") continue;
      for (const std::string& name : layer.links.inputs) first_readers_.emplace(name, &layer);
    }
  }

  // These have an input and an output, or are null.
  const LayerRecord* maker(const std::string& name) const {
    return makers_.contains(name) ? makers_.at(name) : nullptr;
  }
  const LayerRecord* first_reader(const std::string& name) const {
    return first_readers_.contains(name) ? first_readers_.at(name) : nullptr;
  }

  // The constant that is one of a layer's inputs, or null.
  const TensorRecord* constant(const LayerRecord& layer, std::size_t input) const {
    if (input >= layer.links.inputs.size()) return nullptr;
    std::string name = layer.links.inputs[input];
    for (int step = 0; step < kMaxSteps && maker(name) != nullptr; ++step) {
      if (maker(name)->op != "Identity" && !is_gate(*maker(name))) return nullptr;
      name = maker(name)->links.inputs[0];
    }
    const auto found = description_.tensors.find(name);
    return found != description_.tensors.end() && found->second.values ? &found->second : nullptr;
  }

 private:
  const Description& description_;
  std::map<std::string, const LayerRecord*> makers_;
  std::map<std::string, const LayerRecord*> first_readers_;
};

bool is_convolution(const LayerRecord& layer) { return layer.op == "Conv2D" || layer.op == "DepthwiseConv2dNative"; }

bool can_dilate(const LayerRecord& layer) {
  const Shape ones(4, 1);
  const Settings& settings = layer.settings;
  return is_convolution(layer) && settings.word("padding") == "VALID" && settings.list("strides") == ones &&
         settings.list("dilations", ones) == ones && settings.word("data_format", "NHWC") == "NHWC" &&
         layer.links.inputs.size() <= 3;
}

InputUse find_use(const Neighbours& neighbours, const std::string& input) {
  const LayerRecord* layer = neighbours.first_reader(input);
  for (int step = 0; step < kMaxSteps && layer != nullptr && layer->op != "Reshape"; ++step) {
    const TensorRecord* parameter = neighbours.constant(*layer, 1);
    const Shape size = parameter != nullptr ? parameter->shape.value_or(Shape()) : Shape();
    if (layer->op == "Transpose") {
      return {size != Shape{4} || parameter->values().values() != std::vector<float>{0, 2, 3, 1}};
    }
    if (is_convolution(*layer) || layer->settings.words.contains("data_format")) {
      const bool tells_channels = size.size() == 4 && !layer->settings.words.contains("filter_format");
      return {layer->settings.word("data_format") != "NCHW", tells_channels ? size[2] : 0};
    }
    layer = neighbours.first_reader(layer->links.outputs[0]);
  }
  return {};
}

}  // namespace

void restore_dilations(Description& description) {
  const Neighbours neighbours(description);
  for (LayerRecord& layer : description.layers) {
    if (layer.op != "BatchToSpaceND" || layer.links.inputs.size() != 3) continue;
    const LayerRecord* conv = neighbours.maker(layer.links.inputs[0]);
    const LayerRecord* spread =
        conv != nullptr && can_dilate(*conv) ? neighbours.maker(conv->links.inputs[0]) : nullptr;
    if (spread == nullptr || spread->op != "SpaceToBatchND" || spread->links.inputs.size() != 3) continue;
    std::vector<std::string> inputs = conv->links.inputs;
    inputs.resize(3);
    inputs[0] = spread->links.inputs[0];
    inputs.insert(inputs.end(),
                  {spread->links.inputs[1], spread->links.inputs[2], layer.links.inputs[1], layer.links.inputs[2]});
    layer = {
        {conv->links.type, conv->links.name, inputs, layer.links.outputs}, conv->op, conv->settings, layer.results};
  }
}

void bypass_weight_gates(Description& description) {
  const Neighbours neighbours(description);
  for (LayerRecord& layer : description.layers) {
    if (!is_gate(layer) || neighbours.constant(layer, 0) == nullptr) continue;
    layer.op = layer.links.type = "Identity";
    layer.links.inputs.resize(1);
    layer.settings = {};
    std::ranges::fill(layer.results, 0);
  }
}

std::map<std::string, InputUse> find_input_uses(const Description& description) {
  const Neighbours neighbours(description);
  std::map<std::string, InputUse> uses;
  for (const std::string& input : description.inputs) uses[input] = find_use(neighbours, input);
  return uses;
}

}  // namespace ridge::channels_last
