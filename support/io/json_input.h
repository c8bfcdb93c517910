#pragma once

#include <string_view>

#include "support/error.h"

namespace ridge {

// Parses with either of nlohmann's types. Deep nesting would overflow the stack of whatever walks the result.
template <class Json>
Json parse_shallow_json(std::string_view text) {
  constexpr int kDeepest = 16;
  return Json::parse(text, [&](int depth, typename Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kDeepest) fail("it is nested more than {} deep", kDeepest);
    return true;
  });
}

}  // namespace ridge
