#include "models/formats/onnx/dynamic_int8.h"

#include <algorithm>
#include <utility>

namespace ridge::onnx_format {
namespace {

class DynamicLayerFinder {
 public:
  DynamicLayerFinder(const File& file, const ModelOptions& options) : file_(file) {
    for (const FileNode& node : file.nodes) {
      for (const std::string& name : node.outputs) {
        if (!name.empty() && !options.sizes.named.contains(name)) producers_[name] = &node;
      }
    }
  }

  // The one node that does all that leads up to this Mul.
  std::optional<FileNode> fused(const FileNode& mul) const {
    if (mul.inputs.size() != 2) return std::nullopt;
    for (const int side : {0, 1}) {
      const FileNode* product = product_behind_cast(mul.inputs[side]);
      const FileNode* scales = producer(mul.inputs[1 - side], "Mul");
      if (product == nullptr || scales == nullptr || scales->inputs.size() != 2) continue;
      const bool convolves = product->type == "ConvInteger";
      FileNode layer = *product;
      layer.type = convolves ? kConvIntegerToFloat : kMatMulIntegerToFloat;
      layer.outputs = mul.outputs;
      layer.inputs.resize(4);
      layer.inputs.insert(layer.inputs.begin() + 2, scales->inputs.begin(), scales->inputs.end());
      if (producer(layer.inputs[2], kQuantizer) != producer(layer.inputs[0], kQuantizer)) {
        std::swap(layer.inputs[2], layer.inputs[3]);
      }
      if (!bypass_quantizer(layer, 0, 2, 4)) continue;
      if (convolves ? scales_channels(layer) : bypass_quantizer(layer, 1, 3, 5) || scales_columns(layer)) return layer;
    }
    return std::nullopt;
  }

  // If these three inputs are the results of one DynamicQuantizeLinear, its own input takes their place.
  bool bypass_quantizer(FileNode& node, std::size_t bytes, std::size_t scale, std::size_t zero_point) const {
    std::vector<std::string>& inputs = node.inputs;
    if (inputs.size() <= zero_point) return false;
    const FileNode* quantizer = producer(inputs[bytes], kQuantizer);
    if (quantizer == nullptr || quantizer->inputs.size() != 1 ||
        quantizer->outputs != std::vector{inputs[bytes], inputs[scale], inputs[zero_point]} ||
        !producers_.contains(inputs[scale]) || !producers_.contains(inputs[zero_point])) {
      return false;
    }
    inputs[bytes] = quantizer->inputs[0];
    inputs[scale] = inputs[zero_point] = "";
    return true;
  }

 private:
  static constexpr const char* kQuantizer = "DynamicQuantizeLinear";

  const FileNode* producer(const std::string& name, std::string_view type) const {
    const auto found = producers_.find(name);
    return found != producers_.end() && found->second->type == type ? found->second : nullptr;
  }

  const FileNode* product_behind_cast(const std::string& name) const {
    const FileNode* cast = producer(name, "Cast");
    if (cast == nullptr || cast->inputs.size() != 1 || !cast->attributes.contains("to") ||
        cast->attributes.at("to").numbers.integers() != Shape{onnx_type_number(DataType::f32)}) {
      return nullptr;
    }
    const FileNode* product = producer(cast->inputs[0], "MatMulInteger");
    if (product == nullptr) product = producer(cast->inputs[0], "ConvInteger");
    return product != nullptr && product->inputs.size() <= 4 ? product : nullptr;
  }

  std::optional<Shape> stored_shape(const std::string& name) const {
    const auto found = file_.initializers.find(name);
    if (found == file_.initializers.end()) return std::nullopt;
    const StoredTensor& tensor = found->second;
    if (tensor.literal) return tensor.literal->shape;
    return tensor.constant ? std::optional(tensor.constant->shape()) : std::nullopt;
  }

  // These two say whether the Mul broadcasts the weights' scales as the fused node would.
  bool scales_columns(const FileNode& matmul) const {
    const std::optional<Shape> scales = stored_shape(matmul.inputs[3]);
    return scales && scales->size() <= 1;
  }

  bool scales_channels(const FileNode& conv) const {
    const std::optional<Shape> weights = stored_shape(conv.inputs[1]);
    const std::optional<Shape> scales = stored_shape(conv.inputs[3]);
    if (!weights || !scales || weights->size() < 3 || scales->size() > weights->size()) return false;
    const Index count = element_count(*scales);
    const Index from_channels = std::ssize(*weights) - 1;
    return count == 1 || (std::ssize(*scales) >= from_channels && scales->end()[-from_channels] == count);
  }

  const File& file_;
  std::map<std::string, const FileNode*> producers_;  // of the tensors that the user does not feed
};

}  // namespace

void fuse_dynamic_int8(File& file, const ModelOptions& options) {
  if (std::ranges::count(file.nodes, "DynamicQuantizeLinear", &FileNode::type) == 0) return;
  const DynamicLayerFinder finder(file, options);
  for (FileNode& node : file.nodes) {
    if (node.type == kQuantizedAttention) {
      finder.bypass_quantizer(node, 0, 3, 6);
    } else if (node.type == kMatMulIntegerToFloat) {
      finder.bypass_quantizer(node, 0, 2, 4);
      finder.bypass_quantizer(node, 1, 3, 5);
    } else if (std::optional<FileNode> layer = node.type == "Mul" ? finder.fused(node) : std::nullopt) {
      node = std::move(*layer);
    }
  }
}

}  // namespace ridge::onnx_format
