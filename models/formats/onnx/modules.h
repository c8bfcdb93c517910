#pragma once

#include <string>
#include <string_view>

namespace ridge::onnx_format {

// In a node's metadata, as "['', 'blocks', 'blocks.5', 'blocks.5.mlp', 'gelu_5']".
inline constexpr std::string_view kNameScopesKey = "pkg.torch.onnx.name_scopes";

// The path of the PyTorch module that a node came from, or nothing. The older exporter leaves no scopes, and names the
// node as "/encoder/layer.2/output/Add".
std::string module_path(std::string_view node_name, std::string_view name_scopes);

}  // namespace ridge::onnx_format
