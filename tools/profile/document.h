#pragma once

#include <map>
#include <string>

#include "bench/networks/profile.h"
#include "graphs/ir/graph.h"
#include "support/io/json_output.h"

// A profile as JSON, from which the text, CSV and trace are made. docs/guides/slow-model.md has the format.
namespace ridge {

inline constexpr const char* kProfileVersionKey = "ridge_profile_version";
inline constexpr int kProfileVersion = 1;

// Engines fuse and name layers differently. To show them side by side, each is mapped to the layer of the optimised
// graph that it belongs to.
class LayerGroups {
 public:
  explicit LayerGroups(const Graph& graph);

  // Empty for a layer that is an engine's own addition.
  std::string find(const std::string& layer) const;

 private:
  std::map<std::string, std::string> exact_;
  std::map<std::string, std::string> plain_;  // by names with no punctuation but '_', as writers spell them
};

Json describe_engine(const std::string& engine, const EngineProfile& profile, const LayerGroups& groups);

std::string profile_text(const Json& document);
std::string profile_csv(const Json& document);
// In Chrome's trace format, which Perfetto opens: a typical run of each engine.
std::string profile_trace(const Json& document);

}  // namespace ridge
