#include "bench/reports/document.h"

#include <algorithm>
#include <map>

#include "bench/reports/axes_json.h"
#include "bench/reports/context.h"
#include "bench/reports/duplicate_names.h"
#include "bench/reports/parsing.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr const char* kMachinesKey = "machines";

std::string row_of(const Json& entry) { return entry.value("run_name", entry.at("name").get<std::string>()); }

bool has_error(const Json& entry) { return entry.value("error_occurred", false) || entry.value("skipped", false); }

std::string context_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_text(value, -1);
}

std::vector<EntryOrigin> origins_of(const Json& entries) {
  std::vector<EntryOrigin> origins;
  for (const Json& entry : entries) origins.emplace_back(entry, row_of(entry), entry.value("aggregate_name", ""));
  return origins;
}

// Renumbers family_index, which compare.py sorts by and which each part counted from 0. Benchmarks that share a name
// keep their order.
void number_families(Json& entries) {
  const std::vector<EntryOrigin> origins = origins_of(entries);
  const std::vector<std::size_t> duplicates = number_duplicates(origins);
  std::map<std::string_view, std::size_t> counts;
  for (std::size_t i = 0; i < origins.size(); ++i) {
    counts[origins[i].benchmark] = std::max(counts[origins[i].benchmark], duplicates[i] + 1);
  }
  std::map<std::string_view, std::size_t> firsts;
  std::size_t next = 0;
  for (std::size_t i = 0; i < origins.size(); ++i) {
    const auto [first, added] = firsts.try_emplace(origins[i].benchmark, next);
    if (added) next += counts[origins[i].benchmark];
    if (entries[i].contains("family_index")) entries[i]["family_index"] = first->second + duplicates[i];
  }
}

// An aggregate's name is that of its row with an ending.
void rename_row(Json& entry, const std::string& row) {
  const std::string name = entry["name"];
  entry["name"] = row + name.substr(std::min(row_of(entry).size(), name.size()));
  if (entry.contains("run_name")) entry["run_name"] = row;
}

std::string segment_of(const std::string& machine) { return fmt::format("/{}:{}", kMachineKey, machine); }

Json on_machine(Json entry, const std::string& machine) {
  std::string row = row_of(entry);
  const bool names_clock = row.ends_with("/real_time") || row.ends_with("/manual_time");
  rename_row(entry, row.insert(names_clock ? row.rfind('/') : row.size(), segment_of(machine)));
  entry[kMachineKey] = machine;
  return entry;
}

std::vector<Document> split_machines(const Json& contexts, const Json& entries) {
  std::vector<Document> machines;
  std::map<std::string, std::size_t> places;
  for (const Json& context : contexts) {
    machines.push_back({context});
    places.emplace(machines.back().context_value(kMachineKey), machines.size() - 1);
  }
  for (Json entry : entries) {
    const std::string machine = entry.at(kMachineKey);
    std::string row = row_of(entry);
    const std::size_t segment = row.rfind(segment_of(machine));
    if (!places.contains(machine) || segment == std::string::npos) fail("'{}' is of no machine in its context", row);
    rename_row(entry, row.erase(segment, segment_of(machine).size()));
    entry.erase(kMachineKey);
    machines[places[machine]].entries.push_back(std::move(entry));
  }
  return machines;
}

}  // namespace

std::string Document::context_value(const std::string& key) const {
  const auto value = context.find(key);
  return value == context.end() ? "" : context_text(*value);
}

std::set<std::string> Document::timed_rows() const {
  std::set<std::string> rows;
  for (const Json& entry : entries) rows.insert(row_of(entry));
  for (const Json& entry : entries) {
    if (has_error(entry)) rows.erase(row_of(entry));
  }
  return rows;
}

void Document::drop_untimed_rows() {
  std::erase_if(entries.get_ref<Json::array_t&>(),
                [timed = timed_rows()](const Json& entry) { return !timed.contains(row_of(entry)); });
}

void DocumentBuilder::append(Document part) {
  // For each measure of noise, the whole report takes the worst value of any part.
  for (const auto& item : part.context.items()) {
    const std::string& key = item.key();
    const auto level = [](const std::string& text) { return parse_number<double>(text).value_or(0); };
    const bool noisier =
        key == "noise" ? context_value(key) == "none"
                       : key.starts_with("noise_") && level(context_text(item.value())) > level(context_value(key));
    if (noisier || !context_indices_.contains(key)) set_context_value(key, item.value());
  }
  const std::set<std::string> timed = part.timed_rows();
  std::set<std::string> taken;
  for (Json& entry : part.entries) {
    const std::string row = row_of(entry);
    const auto [place, added] = row_indices_.try_emplace(row, rows_.size());
    if (added) rows_.emplace_back();
    const bool gains_time = timed.contains(row) && timed_rows_.insert(row).second;
    if (added || gains_time) {
      rows_[place->second] = Json::array();
      taken.insert(row);
    }
    if (taken.contains(row)) rows_[place->second].push_back(std::move(entry));
  }
}

void DocumentBuilder::set_context_value(const std::string& key, Json value) {
  const auto [place, added] = context_indices_.try_emplace(key, context_.size());
  if (added) context_.emplace_back(key, nullptr);
  context_[place->second].second = std::move(value);
}

std::string DocumentBuilder::context_value(const std::string& key) const {
  const auto place = context_indices_.find(key);
  return place == context_indices_.end() ? "" : context_text(context_[place->second].second);
}

Document DocumentBuilder::whole() const {
  Document document{Json::object_t(context_.begin(), context_.end())};
  for (const Json& row : rows_) document.entries.insert(document.entries.end(), row.begin(), row.end());
  return document;
}

std::vector<Document> parse_documents(std::string_view text) {
  try {
    Json report = parse_report_json<Json>(text);
    const Document whole{report.value("context", Json::object()), std::move(report["benchmarks"])};
    if (!whole.context.is_object()) fail("its context is not an object, so it is not a Google Benchmark report");
    // These calls access every field that is used later, so that a malformed entry fails here.
    whole.timed_rows();
    origins_of(whole.entries);
    const auto machines = whole.context.find(kMachinesKey);
    if (machines == whole.context.end() || !machines->is_array()) return {whole};
    return split_machines(*machines, whole.entries);
  } catch (const Json::exception& error) {
    fail("it is not a Google Benchmark report: {}", error.what());
  }
}

Json join_documents(std::vector<Document> machines) {
  Document whole;
  if (machines.size() > 1) {
    whole = {{{"date", machines[0].context_value("date")}, {"ridge_report_version", std::to_string(kReportVersion)}}};
    for (Document& machine : machines) {
      const std::string name = machine.context_value(kMachineKey);
      whole.context[kMachinesKey].push_back(std::move(machine.context));
      for (Json& entry : machine.entries) whole.entries.push_back(on_machine(std::move(entry), name));
    }
  } else {
    whole = std::move(machines.at(0));
  }
  number_families(whole.entries);
  for (Json& entry : whole.entries) {
    // A row may have gained or lost its machine.
    if (entry.contains(kAxesKey)) entry[kAxesKey] = axes_json(RowName(row_of(entry)).axes);
  }
  return {{"context", std::move(whole.context)}, {"benchmarks", std::move(whole.entries)}};
}

}  // namespace ridge
