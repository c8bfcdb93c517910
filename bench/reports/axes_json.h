#pragma once

#include <cmath>

#include "bench/reports/row_name.h"
#include "support/io/json_output.h"
#include "support/text.h"

namespace ridge {

inline constexpr const char* kAxesKey = "axes";

// An object, in which counts and rates are numbers.
inline Json axes_json(const Axes& axes) {
  Json json = Json::object();
  for (const Axis& axis : axes) {
    const auto& [key, text] = axis;
    const double number = is_textual(axis) ? NAN : parse_number<double>(text).value_or(NAN);
    const std::optional<long> whole = parse_number<long>(text);
    json[key] = !std::isfinite(number) ? Json(text) : (whole ? Json(*whole) : Json(number));
  }
  return json;
}

}  // namespace ridge
