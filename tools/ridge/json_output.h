#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace ridge {

using Json = nlohmann::ordered_json;

// Names come from users' files, and need not be valid UTF-8.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace ridge
