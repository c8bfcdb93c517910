#pragma once

#include <map>
#include <string>

#include "models/core/model.h"

namespace ridge {

// Engines fuse and name layers differently. To show them side by side, each is mapped to the layer of the optimised
// graph that it belongs to, which is its group.
class LayerGroups {
 public:
  explicit LayerGroups(const Model& model);

  // Empty for a layer that is an engine's own addition.
  std::string find(const std::string& layer) const;
  // Empty where the file does not say.
  std::string module_of(const std::string& group) const { return modules_.contains(group) ? modules_.at(group) : ""; }
  // The name that a group shares with the same layer of each repeated block, such as "blocks.[0-11].mlp.fc1".
  const std::string& block_of(const std::string& group) const { return blocks_.at(group); }

 private:
  void name_blocks(const Graph& optimized);

  std::map<std::string, std::string> exact_;
  std::map<std::string, std::string> plain_;  // by names with no punctuation but '_', as writers spell them
  std::map<std::string, std::string> modules_;
  std::map<std::string, std::string> blocks_;
};

}  // namespace ridge
