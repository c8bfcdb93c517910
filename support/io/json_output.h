#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>

namespace ridge {

using Json = nlohmann::ordered_json;

// Names come from users' files, and need not be valid UTF-8. An indent of -1 gives one line.
inline std::string json_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline void print_json(const Json& json) { fmt::print("{}\n", json_text(json)); }

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace ridge
