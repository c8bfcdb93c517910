#pragma once

#include <string>

#include "bench/networks/profile.h"
#include "support/io/json_output.h"
#include "tools/profile/layer_groups.h"

// A profile as JSON, from which the text, CSV and trace are made. docs/guides/slow-model.md has the format.
namespace ridge {

inline constexpr const char* kProfileVersionKey = "ridge_profile_version";
inline constexpr int kProfileVersion = 1;

Json describe_engine(const std::string& engine, const EngineProfile& profile, const LayerGroups& groups);

// With `every_layer` it lists them all, and otherwise the ten blocks that take longest.
std::string profile_text(const Json& document, bool every_layer, std::size_t width);
std::string profile_csv(const Json& document);
// In Chrome's trace format, which Perfetto opens: a typical run of each engine.
std::string profile_trace(const Json& document);

}  // namespace ridge
