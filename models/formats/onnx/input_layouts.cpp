#include "models/formats/onnx/input_layouts.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

namespace ridge::onnx_format {
namespace {

// For each tensor, the input whose layout it still has.
using LayoutOrigins = std::map<std::string, ModelInput*>;

LayoutOrigins inputs_of_rank(std::vector<ModelInput>& inputs, std::size_t rank) {
  LayoutOrigins origins;
  for (ModelInput& input : inputs) {
    if (input.shape.size() == rank) origins[input.name] = &input;
  }
  return origins;
}

ModelInput* origin_at(const LayoutOrigins& origins, const FileNode& node, std::size_t index) {
  return index < node.inputs.size() && origins.contains(node.inputs[index]) ? origins.at(node.inputs[index]) : nullptr;
}

ModelInput* first_origin(const LayoutOrigins& origins, const FileNode& node) {
  const auto read = std::ranges::find_if(node.inputs, [&](const std::string& name) { return origins.contains(name); });
  return read != node.inputs.end() ? origins.at(*read) : nullptr;
}

bool attribute_equals(const FileNode& node, const std::string& name, const std::vector<double>& values) {
  return node.attributes.contains(name) && node.attributes.at(name).numbers.reals() == values;
}

bool keeps_every_axis(const std::string& type) {
  static const std::set<std::string> kTypes = {"Add", "Cast", "DequantizeLinear", "Div", "Identity",
                                               "Mul", "Pad",  "QuantizeLinear",   "Sub"};
  return kTypes.contains(type);
}

// Converters from TensorFlow keep its layout, and transpose it before the first convolution.
void mark_channels_last(const File& file, std::vector<ModelInput>& inputs) {
  LayoutOrigins origins = inputs_of_rank(inputs, 4);
  for (const FileNode& node : file.nodes) {
    ModelInput* input = first_origin(origins, node);
    if (input == nullptr || node.outputs.empty()) continue;
    // With one channel, the transposition is written as a reshape.
    const bool is_grey = input->shape[3] == 1 && input->shape[2] != 1 && input->shape[1] != 1;
    if (attribute_equals(node, "perm", {0, 3, 1, 2}) || (node.type == "Reshape" && is_grey)) {
      input->channels_last = true;
    }
    if (keeps_every_axis(node.type)) origins[node.outputs[0]] = input;
  }
}

// A recurrent layer takes [steps, batch, features], and its states as [directions, batch, hidden].
void mark_recurrent_batches(const File& file, std::vector<ModelInput>& inputs) {
  static const std::set<std::string> kRecurrent = {"GRU", "LSTM", "RNN"};
  static const std::set<std::string> kKeepingSteps = {
      "Dropout", "LayerNormalization", "MatMul", "Relu", "Slice", "Split", "Tanh"};
  constexpr std::size_t kFirstState = 5;
  LayoutOrigins origins = inputs_of_rank(inputs, 3);
  const LayoutOrigins tokens = inputs_of_rank(inputs, 2);
  for (const FileNode& node : file.nodes) {
    if (kRecurrent.contains(node.type) && !attribute_equals(node, "layout", {1})) {
      for (const std::size_t index : {std::size_t{0}, kFirstState, kFirstState + 1}) {
        ModelInput* input = origin_at(origins, node, index);
        if (input == nullptr) continue;
        // One step of many items is more likely one item, in a model that forgot PyTorch's batch_first.
        if (index != 0 || input->shape[0] != 1 || input->shape[1] <= 1) input->batch_axis = 1;
      }
    }
    ModelInput* input = keeps_every_axis(node.type) ? first_origin(origins, node) : nullptr;
    if (kKeepingSteps.contains(node.type)) input = origin_at(origins, node, 0);
    if (node.type == "Gather") input = origin_at(tokens, node, 1);
    if (input == nullptr) continue;
    for (const std::string& name : node.outputs) {
      if (!name.empty()) origins[name] = input;
    }
  }
}

}  // namespace

std::vector<ModelInput> inputs_with_layouts(const File& file) {
  std::vector<ModelInput> inputs = file.inputs;
  mark_channels_last(file, inputs);
  mark_recurrent_batches(file, inputs);
  return inputs;
}

}  // namespace ridge::onnx_format
