#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace ridge {

// Google Benchmark writes NaN, Infinity, -nan or inf, which are not JSON. They become null. Throws InputError for a
// text that cannot be a whole report.
std::string with_strict_numbers(std::string_view text);

// As either of nlohmann's types. The result has a list of "benchmarks".
template <class Json>
Json parse_report_json(std::string_view text) {
  try {
    Json json = Json::parse(with_strict_numbers(text));
    if (!json.contains("benchmarks") || !json["benchmarks"].is_array()) {
      fail("it has no \"benchmarks\" list, so it is not a Google Benchmark report");
    }
    return json;
  } catch (const typename Json::exception& error) {
    fail("it is not valid JSON: {}", error.what());
  }
}

}  // namespace ridge
