#include "models/formats/onnx/modules.h"

#include <vector>

#include "support/text.h"

namespace ridge::onnx_format {

std::string module_path(std::string_view node_name, std::string_view name_scopes) {
  std::vector<std::string_view> scopes;
  const std::vector<std::string_view> pieces = split(name_scopes, '\'');
  for (std::size_t i = 1; i < pieces.size(); i += 2) scopes.push_back(pieces[i]);
  if (scopes.empty() && node_name.starts_with('/')) scopes = split(node_name, '/');
  if (!scopes.empty()) scopes.pop_back();  // the operator

  // A scope is either a whole path, or one more step. A step into a list repeats the list's name, as in "blocks.5".
  std::string path;
  std::string_view last;
  for (const std::string_view scope : scopes) {
    if (scope.empty()) continue;
    const bool extends_last = scope.size() > last.size() && scope.starts_with(last) && scope[last.size()] == '.';
    path += extends_last ? std::string(scope.substr(last.size())) : (path.empty() ? "" : ".") + std::string(scope);
    last = scope;
  }
  return path;
}

}  // namespace ridge::onnx_format
