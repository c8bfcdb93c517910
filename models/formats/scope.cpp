#include "models/formats/scope.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"

namespace ridge {

Scope find_scope(const std::vector<LayerLinks>& layers, const std::function<LayerRole(const std::string& type)>& role) {
  Scope scope;
  std::set<std::string> unsupported;
  const auto is_left_out = [&](const std::string& tensor) { return scope.left_out.contains(tensor); };
  for (const LayerLinks& layer : layers) {
    const LayerRole own = role(layer.type);
    const bool runs =
        own != LayerRole::detection && own != LayerRole::anchors && std::ranges::none_of(layer.inputs, is_left_out);
    scope.runs.push_back(runs);
    if (runs && own == LayerRole::unsupported) unsupported.insert(layer.type);
    if (own == LayerRole::detection) {
      std::ranges::remove_copy_if(layer.inputs, std::back_inserter(scope.ends), is_left_out);
      scope.notes.push_back(
          fmt::format("the graph ends at the inputs of the detection layer '{}' ({})", layer.name, layer.type));
    }
    if (!runs) scope.left_out.insert(layer.outputs.begin(), layer.outputs.end());
    scope.left_out.erase("");  // ONNX's name for an absent tensor
  }
  if (!unsupported.empty()) fail("unsupported operators: {}", fmt::join(unsupported, ", "));
  return scope;
}

}  // namespace ridge
