#include "tools/compare/report.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/reports/context.h"
#include "bench/reports/duplicate_names.h"
#include "bench/reports/parsing.h"
#include "support/error.h"
#include "support/numeric/statistics.h"
#include "support/text.h"

namespace ridge {
namespace {

using Parsed = nlohmann::json;

struct Identity {
  std::string benchmark;
  std::optional<std::string> aggregate;  // empty text if the entry does not say which
};

// Reports from before 2018 mark aggregates only by the end of their names.
Identity identify(const Parsed& entry) {
  const std::string name = entry.at("name");
  const std::string type = entry.value("run_type", "");
  if (type == "iteration") return {entry.value("run_name", name)};
  if (entry.contains("aggregate_name")) {
    const std::string kind = entry["aggregate_name"];
    const std::string stem = name.ends_with("_" + kind) ? name.substr(0, name.size() - kind.size() - 1) : name;
    return {entry.value("run_name", stem), kind};
  }
  for (const std::string kind : {"mean", "median", "stddev", "cv", "BigO", "RMS"}) {
    if (name.ends_with("_" + kind)) return {name.substr(0, name.size() - kind.size() - 1), kind};
  }
  return {name, type == "aggregate" ? std::optional<std::string>("") : std::nullopt};
}

double sample_of(const Parsed& entry, const std::string& metric) {
  static const std::map<std::string, double> units = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const std::string unit = entry.value("time_unit", "ns");
  if (!units.contains(unit)) fail("'{}' has the unknown time unit '{}'", entry.value("name", ""), unit);
  const auto time = entry.find(metric);
  const double scale = metric == kInstructionsCounter ? 1 : units.at(metric.ends_with("_ms") ? "ms" : unit);
  return time != entry.end() && time->is_number() ? time->get<double>() * scale : std::nan("");
}

bool is_counter(std::string_view key, const Parsed& value) {
  constexpr std::array<std::string_view, 8> kOwnKeys = {"family_index", "per_family_instance_index",
                                                        "repetitions",  "repetition_index",
                                                        "threads",      "iterations",
                                                        "real_time",    "cpu_time"};
  return (value.is_number() || value.is_null()) && std::ranges::count(kOwnKeys, key) == 0;
}

void add_histogram(const Parsed& entry, std::map<double, double>& histogram) {
  const auto bins = entry.find("histogram_ms");
  if (bins == entry.end() || !bins->is_array()) return;
  for (const Parsed& bin : *bins) histogram[bin.at(0).get<double>()] += bin.at(1).get<double>();
}

// A benchmark's entries as they are met.
struct Gathered {
  ReportRow row;
  std::vector<const Parsed*> repetitions;
  std::map<std::string, const Parsed*> aggregates;

  void add(const Parsed& entry, const Identity& identity) {
    if (entry.value("error_occurred", false) || entry.value("skipped", false)) {
      row.error = entry.value("error_message", entry.value("skip_message", ""));
      row.skipped = entry.value("skipped", false) || row.error.starts_with("skipped:");
      if (row.error.empty()) row.error = "no reason given";
    } else if (identity.aggregate) {
      aggregates.emplace(*identity.aggregate, &entry);
    } else {
      repetitions.push_back(&entry);
    }
  }

  ReportRow finish(const std::string& metric) {
    for (const char* kind : {"median", "mean", ""}) {
      if (!repetitions.empty() || !aggregates.contains(kind)) continue;
      repetitions = {aggregates[kind]};
      row.aggregate = true;
    }
    std::map<std::string, std::vector<double>> counters;
    for (const Parsed* entry : repetitions) {
      row.samples.push_back(sample_of(*entry, metric));
      row.label = entry->value("label", "");
      std::map<std::string, double> own;
      for (const auto& [key, value] : entry->get_ref<const Parsed::object_t&>()) {
        if (is_counter(key, value)) counters[key].push_back(own[key] = value.is_null() ? NAN : value.get<double>());
      }
      row.quartiles.push_back(Quartiles::of(own, row.samples.back()));
      const auto iterations = entry->find("iterations");
      if (iterations != entry->end() && iterations->is_number()) row.runs = iterations->get<double>();
      if (own.contains("runs")) row.runs = own["runs"];
      add_histogram(*entry, row.histogram);
    }
    // It is counted once, and copied to each repetition.
    if (metric == kInstructionsCounter && !row.samples.empty()) row.samples = {median(row.samples)};
    for (const auto& [key, values] : counters) {
      row.counters[key] =
          std::ranges::any_of(values, [](double one) { return std::isnan(one); }) ? NAN : median(values);
    }
    const auto usable = [](double seconds) { return std::isfinite(seconds) && seconds > 0; };
    if (!row.error.empty() || std::ranges::all_of(row.samples, usable)) return row;
    row.skipped = !metric.ends_with("_time");  // it ran, and only lacks the counter
    row.error = row.skipped ? fmt::format("it has no {}", metric) : "its time is not a positive number";
    return row;
  }
};

Report interpret(const Parsed& json, const std::string& metric) {
  Report report;
  const Parsed context = json.value("context", Parsed::object());
  for (const auto& item : context.items()) {
    report.context[item.key()] = item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
  }
  const Parsed& entries = json["benchmarks"];
  std::vector<EntryOrigin> origins;
  for (const Parsed& entry : entries) {
    const Identity identity = identify(entry);
    origins.emplace_back(entry, identity.benchmark, identity.aggregate.value_or(""));
  }
  const std::vector<std::size_t> numbers = number_duplicates(origins);
  std::vector<std::string> order;
  std::map<std::string, Gathered> gathered;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string name = numbered_name(origins[i].benchmark, numbers[i]);
    const auto [place, added] = gathered.try_emplace(name, Gathered{{name}});
    if (added) order.push_back(name);
    place->second.add(entries[i], identify(entries[i]));
  }
  for (const std::string& name : order) {
    // A complexity fit has neither a time nor an error.
    if (ReportRow row = gathered[name].finish(metric); !row.samples.empty() || !row.error.empty())
      report.rows.push_back(row);
  }
  return report;
}

}  // namespace

Report read_report(const Path& path, const std::string& metric) {
  const std::string text = read_text(path);
  return within(path.string(), [&] { return parse_report(text, metric); });
}

Report parse_report(std::string_view text, const std::string& metric) {
  try {
    return interpret(parse_report_json<Parsed>(text), metric);
  } catch (const Parsed::exception& error) {
    fail("it is not a Google Benchmark report: {}", error.what());
  }
}

}  // namespace ridge
