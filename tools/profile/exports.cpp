// A profile for other programs.
#include <fmt/format.h>

#include "support/cli/table.h"
#include "tools/profile/document.h"

namespace ridge {
namespace {

std::string cell_of(const Json& value) {
  if (value.is_array()) return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), " "));
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// An engine that gives no times for its layers has one for the whole.
Json layers_or_whole(const Json& engine) {
  if (engine.contains("error")) return Json::array();
  if (!engine["layers"].empty()) return engine["layers"];
  return Json::array(
      {{{"name", "whole network"}, {"kind", "network"}, {"ms", engine["run_ms"]}, {"share_percent", 100}}});
}

}  // namespace

std::string profile_csv(const Json& document) {
  const TableRow columns = {"engine",      "name",       "group", "kind",    "problem",
                            "provider",    "algorithm",  "fused", "ms",      "share_percent",
                            "macs",        "operations", "bytes", "bound",   "ceiling_percent",
                            "winnable_ms", "module",     "block", "function"};
  std::string text = csv_line(columns);
  for (const Json& engine : document["engines"]) {
    for (Json& layer : layers_or_whole(engine)) {
      layer["engine"] = engine["engine"];
      TableRow cells;
      for (const std::string& column : columns) cells.push_back(layer.contains(column) ? cell_of(layer[column]) : "");
      text += csv_line(cells);
    }
  }
  return text;
}

std::string profile_trace(const Json& document) {
  Json events = Json::array();
  int process = 0;
  for (const Json& engine : document["engines"]) {
    ++process;
    events.push_back({{"name", "process_name"},
                      {"ph", "M"},
                      {"pid", process},
                      {"tid", process},
                      {"args", {{"name", engine["engine"]}}}});
    Index nanoseconds = 0;  // whole, so that no rounding makes neighbours overlap
    for (const Json& layer : layers_or_whole(engine)) {
      const auto length = static_cast<Index>(1e6 * layer["ms"].get<double>());
      events.push_back({{"name", layer["name"]},
                        {"cat", layer["kind"]},
                        {"ph", "X"},
                        {"pid", process},
                        {"tid", process},
                        {"ts", static_cast<double>(nanoseconds) / 1e3},
                        {"dur", static_cast<double>(length) / 1e3},
                        {"args", layer}});
      nanoseconds += length + 2;
    }
  }
  return json_text({{"displayTimeUnit", "ms"}, {"traceEvents", events}}, -1) + '\n';
}

}  // namespace ridge
