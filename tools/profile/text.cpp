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

constexpr std::size_t kTopBlocks = 10;

bool has_bounds(const Json& engine) { return engine.contains("peak_gflops"); }

std::string bound_text(const Json& json) { return json.value("function", json.value("bound", "")); }

// The columns that a layer, a block, a kind and the total share. A framework has only the first two.
TableRow with_figures(TableRow row, const Json& json) {
  row.insert(row.end(), {number_at(json, "ms", "{:.3f}"), number_at(json, "share_percent", "{:.1f}%")});
  if (!json.contains("macs")) return row;
  row.insert(row.end(), {number_at(json, "macs", "{:.2f}", 1e-6), number_at(json, "bytes", "{:.2f}", 1e-6),
                         number_at(json, "ceiling_percent", "{:.0f}%"), number_at(json, "winnable_ms", "{:.3f}")});
  return row;
}

TableRow with_headings(TableRow row, const Json& engine) {
  row.insert(row.end(), {"ms", "share"});
  if (has_bounds(engine)) row.insert(row.end(), {"MMACs", "MB", "of roofline", "ms to win"});
  return row;
}

// Of layers, or of blocks, which have a count.
std::string layer_table(const Json& engine, std::span<const Json> layers, std::size_t width) {
  enum Column : std::size_t {
    name,
    count,
    kind,
    problem,
    kernel,
    ms,
    share,
    macs,
    bytes,
    roofline,
    winnable,
    bound,
    fused
  };
  const bool own = has_bounds(engine);
  const bool are_blocks = layers[0].contains("count");
  std::vector<TableRow> rows = {
      with_headings({"layer", are_blocks ? "n" : "", "kind", own ? "problem" : "", "kernel"}, engine)};
  if (own) rows[0].insert(rows[0].end(), {"bound by", are_blocks ? "" : "fused"});
  for (const Json& layer : layers) {
    const std::string algorithm = layer["algorithm"];
    const std::string kernel_name = layer["provider"].get<std::string>() + (algorithm.empty() ? "" : "/") + algorithm;
    TableRow& row = rows.emplace_back(with_figures(
        {layer["name"], are_blocks ? layer["count"].dump() : "", layer["kind"], layer["problem"], kernel_name}, layer));
    const auto others = layer.value("fused", std::vector<std::string>());
    if (own) row.insert(row.end(), {bound_text(layer), fmt::format("{}", fmt::join(others, " "))});
  }
  return format_table_within(rows, "<><<<>>>>>><", width, {fused, bytes, macs, kernel, problem, winnable});
}

std::string kind_table(const Json& engine, std::size_t width) {
  std::vector<TableRow> rows = {with_headings({"kind", "layers"}, engine)};
  for (const Json& kind : engine["kinds"]) rows.push_back(with_figures({kind["kind"], kind["count"].dump()}, kind));
  rows.push_back(with_figures({"total", std::to_string(engine["layers"].size())}, engine["total"]));
  return format_table_within(rows, "<>", width, {5, 4});
}

std::string summary_lines(const Json& engine, std::size_t width) {
  constexpr std::size_t kNamed = 3;
  const double run_ms = engine["run_ms"];
  const std::string time =
      fmt::format("A run takes {}, and the layers add up to {} of that.", format_seconds(run_ms / 1e3),
                  number_at(engine["total"], "ms", "{:.1f}%", 100 / run_ms));
  if (!has_bounds(engine)) return wrapped(time, width, "");
  std::vector<Json> blocks = engine["blocks"];
  std::ranges::stable_sort(blocks, std::greater(),
                           [](const Json& block) { return block["winnable_ms"].get<double>(); });
  std::vector<std::string> most;
  for (const Json& block : std::span(blocks).first(std::min(kNamed, blocks.size()))) {
    most.push_back(fmt::format("{} ({} ms, {})", printable(block["name"].get<std::string>()),
                               number_at(block, "winnable_ms", "{:.3f}"), bound_text(block)));
  }
  return wrapped(fmt::format("{} They run at {} of the roofline.", time,
                             number_at(engine["total"], "ceiling_percent", "{:.0f}%")),
                 width, "") +
         wrapped(fmt::format("Most to win: {}", fmt::join(most, ", ")), width);
}

std::string peak_line(const Json& engine, std::size_t width) {
  const auto listed = [&](const char* key, std::string_view format) {
    std::vector<std::string> parts;
    for (const auto& one : engine[key].items())
      parts.push_back(fmt::format(fmt::runtime(format), one.key(), one.value().get<double>()));
    return fmt::format("{}", fmt::join(parts, ", "));
  };
  std::string line = fmt::format("Peaks: {} GFLOP/s; reading, in GB/s: {}", number_at(engine, "peak_gflops", "{:.0f}"),
                                 listed("read_gbps", "{} {:.0f}"));
  if (engine.contains("billions_a_second")) line += "; billions a second: " + listed("billions_a_second", "{} {:.2f}");
  return wrapped(line, width);
}

std::string sensor_lines(const Json& engine, std::size_t width) {
  std::vector<std::string> counts;
  for (const auto& count : engine["counters"].items())
    counts.push_back(fmt::format("{:.4g} {}", count.value().get<double>(), count.key()));
  const auto absent = [&](const char* key) {
    return fmt::format("not available: {}", engine.value(key, "the system counted nothing"));
  };
  const std::string counters =
      counts.empty() ? absent("why_no_counters") : fmt::format("{}, for each run", fmt::join(counts, ", "));
  const std::string energy = engine["joules"].is_null()
                                 ? absent("why_no_energy")
                                 : number_at(engine, "joules", "{:.4g} J for each run, in the whole package");
  return wrapped("Hardware counters: " + counters, width) + wrapped("Energy: " + energy, width);
}

std::string engine_text(const Json& engine, bool every_layer, std::size_t width) {
  const std::string name = engine["engine"];
  if (engine.contains("error"))
    return fmt::format("== {}\n\n{}", name, wrapped(printable(engine["error"].get<std::string>()), width));
  std::string text =
      wrapped(fmt::format("== {}: {}", name, printable(engine["label"].get<std::string>())), width) + '\n';
  if (engine["layers"].empty()) {
    return fmt::format("{}A run takes {}. This engine gives no times for its layers.\n{}", text,
                       format_seconds(engine["run_ms"].get<double>() / 1e3), sensor_lines(engine, width));
  }
  const std::span<const Json> all = engine[every_layer ? "layers" : "blocks"].get_ref<const Json::array_t&>();
  const std::span<const Json> shown = every_layer ? all : all.first(std::min(all.size(), kTopBlocks));
  text += fmt::format("{}\n{}", summary_lines(engine, width), layer_table(engine, shown, width));
  double share = 0;
  Index others = 0;
  for (const Json& block : all.subspan(shown.size())) {
    share += block["share_percent"].get<double>();
    others += block["count"].get<Index>();
  }
  if (others > 0)
    text += fmt::format("and {}, with {:.1f}% of the time; --layers lists them all\n", counted(others, "more layer"),
                        share);
  return text + '\n' + kind_table(engine, width) + '\n' + (has_bounds(engine) ? peak_line(engine, width) : "") +
         sensor_lines(engine, width);
}

// An engine's cell is empty where it has fused that layer into another.
std::string side_by_side(const Json& engines, bool every_layer, std::size_t width) {
  constexpr const char* kOthers = "the other layers";
  using Times = std::map<std::size_t, double>;  // by column
  std::vector<std::string> names;
  std::map<std::string, Times> times;
  TableRow headings = {"ms"};
  TableRow whole = {"a whole run"};
  Times others;
  for (const Json& engine : engines) {
    if (engine.contains("error")) continue;
    for (const Json& layer : engine["layers"]) {
      const std::string name = layer[every_layer ? "group" : "block"];
      const bool is_matched = !layer["group"].get<std::string>().empty();
      if (is_matched && !times.contains(name)) names.push_back(name);
      (is_matched ? times[name] : others)[whole.size()] += layer["ms"].get<double>();
    }
    headings.push_back(engine["engine"]);
    whole.push_back(number_at(engine, "run_ms", "{:.3f}"));
  }
  if (whole.size() < 3) return "";
  if (!every_layer) {
    std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
      return std::ranges::max_element(times[name], {}, &Times::value_type::second)->second;
    });
    for (; names.size() > kTopBlocks; names.pop_back()) {
      for (const auto& [column, ms] : times[names.back()]) others[column] += ms;
    }
  }
  std::vector<TableRow> rows = {headings};
  const auto add_row = [&](const std::string& name, const Times& cells) {
    rows.emplace_back(whole.size()).front() = name;
    for (const auto& [column, ms] : cells) rows.back()[column] = fmt::format("{:.3f}", ms);
  };
  for (const std::string& name : names) add_row(name, times[name]);
  if (!others.empty()) add_row(kOthers, others);
  rows.push_back(whole);
  return fmt::format("\n== Side by side\n\n{}", format_table_within(rows, "<>", width));
}

}  // namespace

std::string profile_text(const Json& document, bool every_layer, std::size_t width) {
  std::string text = fmt::format("{}, {}, batch {}, {}, {}\n", printable(document["model"].get<std::string>()),
                                 document["shape"].get<std::string>(), document["batch"].dump(),
                                 document["precision"].get<std::string>(), counted(document["threads"], "thread"));
  for (const Json& engine : document["engines"]) text += '\n' + engine_text(engine, every_layer, width);
  return text + side_by_side(document["engines"], every_layer, width);
}

}  // namespace ridge
