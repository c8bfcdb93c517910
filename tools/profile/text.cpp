// A profile for a terminal.
#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/cli/table.h"
#include "tools/profile/document.h"

namespace ridge {
namespace {

std::string number_at(const Json& json, const char* key, std::string_view format, double scale = 1) {
  return json.contains(key) ? fmt::format(fmt::runtime(format), json[key].get<double>() * scale) : "";
}

// The columns that a layer, a kind and the total share. A framework has only the first two.
TableRow with_figures(TableRow row, const Json& json) {
  row.insert(row.end(), {number_at(json, "ms", "{:.3f}"), number_at(json, "share_percent", "{:.1f}%")});
  if (!json.contains("macs")) return row;
  row.insert(row.end(), {number_at(json, "macs", "{:.2f}", 1e-6), number_at(json, "bytes", "{:.2f}", 1e-6),
                         number_at(json, "ceiling_percent", "{:.0f}%"), number_at(json, "winnable_ms", "{:.3f}")});
  return row;
}

TableRow with_headings(TableRow row, const Json& engine) {
  row.insert(row.end(), {"ms", "share"});
  if (engine.contains("peak_gflops")) row.insert(row.end(), {"MMACs", "MB", "of roofline", "ms to win"});
  return row;
}

std::string layer_table(const Json& engine) {
  const bool own = engine.contains("peak_gflops");
  std::vector<TableRow> rows = {with_headings({"layer", "kind", own ? "problem" : "", "kernel"}, engine)};
  if (own) rows[0].insert(rows[0].end(), {"bound by", "fused"});
  for (const Json& layer : engine["layers"]) {
    const std::string algorithm = layer["algorithm"];
    const std::string kernel = layer["provider"].get<std::string>() + (algorithm.empty() ? "" : "/") + algorithm;
    TableRow& row = rows.emplace_back(with_figures({layer["name"], layer["kind"], layer["problem"], kernel}, layer));
    const std::vector<std::string> fused = layer["fused"];
    if (own) row.insert(row.end(), {layer["bound"], fmt::format("{}", fmt::join(fused, " "))});
  }
  return format_table(rows, "<<<<>>>>>><");
}

std::string kind_table(const Json& engine) {
  std::vector<TableRow> rows = {with_headings({"kind", "layers"}, engine)};
  for (const Json& kind : engine["kinds"]) rows.push_back(with_figures({kind["kind"], kind["count"].dump()}, kind));
  rows.push_back(with_figures({"total", std::to_string(engine["layers"].size())}, engine["total"]));
  return format_table(rows, "<>");
}

std::string roofline_lines(const Json& engine) {
  constexpr std::size_t kNamed = 3;
  std::vector<std::string> levels;
  for (const auto& level : engine["read_gbps"].items())
    levels.push_back(fmt::format("{} {:.0f}", level.key(), level.value().get<double>()));
  std::vector<Json> layers = engine["layers"];
  std::ranges::stable_sort(layers, std::greater(),
                           [](const Json& layer) { return layer["winnable_ms"].get<double>(); });
  std::vector<std::string> most;
  for (const Json& layer : std::span(layers).first(std::min(kNamed, layers.size()))) {
    most.push_back(fmt::format("{} ({} ms, {})", printable(layer["name"].get<std::string>()),
                               number_at(layer, "winnable_ms", "{:.3f}"), layer["bound"].get<std::string>()));
  }
  return fmt::format("Peaks: {} GFLOP/s; reading, in GB/s: {}\nMost to win: {}\n",
                     number_at(engine, "peak_gflops", "{:.0f}"), fmt::join(levels, ", "), fmt::join(most, ", "));
}

std::string sensor_lines(const Json& engine) {
  std::vector<std::string> counts;
  for (const auto& count : engine["counters"].items())
    counts.push_back(fmt::format("{:.4g} {}", count.value().get<double>(), count.key()));
  const auto absent = [&](const char* key) {
    return fmt::format("not available: {}", engine.value(key, "the system counted nothing"));
  };
  return fmt::format(
      "Hardware counters: {}\nEnergy: {}\n",
      counts.empty() ? absent("why_no_counters") : fmt::format("{}, for each run", fmt::join(counts, ", ")),
      engine["joules"].is_null() ? absent("why_no_energy")
                                 : number_at(engine, "joules", "{:.4g} J for each run, in the whole package"));
}

std::string engine_text(const Json& engine) {
  const std::string name = engine["engine"];
  if (engine.contains("error"))
    return fmt::format("== {}\n\n{}\n", name, printable(engine["error"].get<std::string>()));
  std::string text = fmt::format("== {}: {}\n\n", name, printable(engine["label"].get<std::string>()));
  const double run_ms = engine["run_ms"];
  if (engine["layers"].empty()) {
    return text +
           fmt::format("A run takes {}. This engine gives no times for its layers.\n", format_seconds(run_ms / 1e3)) +
           sensor_lines(engine);
  }
  text += fmt::format("{}\n{}\nA run takes {}, and the layers add up to {} of that.\n", layer_table(engine),
                      kind_table(engine), format_seconds(run_ms / 1e3),
                      number_at(engine["total"], "ms", "{:.1f}%", 100 / run_ms));
  return text + (engine.contains("peak_gflops") ? roofline_lines(engine) : "") + sensor_lines(engine);
}

// An engine's cell is empty where it has fused that layer into another.
std::string side_by_side(const Json& engines) {
  std::vector<TableRow> rows = {{"ms"}};
  std::map<std::string, std::map<std::size_t, double>> times;  // by group, then column
  TableRow whole = {"a whole run"};
  for (const Json& engine : engines) {
    if (engine.contains("error")) continue;
    for (const Json& layer : engine["layers"]) {
      const std::string group = layer["group"];
      if (!times.contains(group) && !group.empty()) rows.push_back({group});
      times[group][whole.size()] += layer["ms"].get<double>();
    }
    rows[0].push_back(engine["engine"]);
    whole.push_back(number_at(engine, "run_ms", "{:.3f}"));
  }
  if (whole.size() < 3) return "";
  if (times.contains("")) rows.push_back({""});
  for (TableRow& row : std::span(rows).subspan(1)) {
    row.resize(whole.size());
    for (const auto& [column, ms] : times[row[0]]) row[column] = fmt::format("{:.3f}", ms);
    if (row[0].empty()) row[0] = "the engine's other layers";
  }
  rows.push_back(whole);
  return fmt::format("\n== Side by side\n\n{}", format_table(rows, "<>"));
}

}  // namespace

std::string profile_text(const Json& document) {
  std::string text = fmt::format("{}, {}, batch {}, {}, {}\n", printable(document["model"].get<std::string>()),
                                 document["shape"].get<std::string>(), document["batch"].dump(),
                                 document["precision"].get<std::string>(), counted(document["threads"], "thread"));
  for (const Json& engine : document["engines"]) text += '\n' + engine_text(engine);
  return text + side_by_side(document["engines"]);
}

}  // namespace ridge
