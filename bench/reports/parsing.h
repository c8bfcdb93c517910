#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace ridge {

// Google Benchmark writes NaN, Infinity, -nan or inf, which are not JSON. They become null. Throws InputError for a
// text that cannot be a whole report.
std::string with_strict_numbers(std::string_view text);

// `Json` is nlohmann::json or nlohmann::ordered_json. The result has a list of "benchmarks".
template <class Json>
Json parse_report_json(std::string_view text) {
  try {
    // It also writes file names as they are, which need not be UTF-8. Quoting the text mends those bytes.
    const std::string quoted = Json(with_strict_numbers(text)).dump(-1, ' ', false, Json::error_handler_t::replace);
    Json json = Json::parse(Json::parse(quoted).template get<std::string>());
    if (!json.contains("benchmarks") || !json["benchmarks"].is_array()) {
      fail("it has no \"benchmarks\" list, so it is not a Google Benchmark report");
    }
    return json;
  } catch (const typename Json::exception& error) {
    fail("it is not valid JSON: {}", error.what());
  }
}

}  // namespace ridge
