#include "bench/reports/document.h"

#include <algorithm>
#include <map>

#include "bench/context.h"
#include "bench/reports/parsing.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr const char* kMachinesKey = "machines";

std::string row_of(const Json& entry) { return entry.value("run_name", entry.at("name").get<std::string>()); }

bool has_error(const Json& entry) { return entry.value("error_occurred", false) || entry.value("skipped", false); }

template <class Predicate>
Json entries_where(const Json& entries, const Predicate& wanted) {
  Json kept = Json::array();
  std::copy_if(entries.begin(), entries.end(), std::back_inserter(kept), wanted);
  return kept;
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
  for (const Json& context : contexts) machines.push_back({context});
  for (Json entry : entries) {
    const std::string machine = entry.at(kMachineKey);
    const auto owner = std::ranges::find(machines, machine, [](const Document& one) { return one.fact(kMachineKey); });
    std::string row = row_of(entry);
    const std::size_t segment = row.rfind(segment_of(machine));
    if (owner == machines.end() || segment == std::string::npos) fail("'{}' is of no machine in its context", row);
    rename_row(entry, row.erase(segment, segment_of(machine).size()));
    entry.erase(kMachineKey);
    owner->entries.push_back(std::move(entry));
  }
  return machines;
}

}  // namespace

std::string Document::fact(const std::string& key) const {
  const auto value = context.find(key);
  if (value == context.end()) return "";
  return value->is_string() ? value->get<std::string>() : json_text(*value, -1);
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
  entries = entries_where(entries, [timed = timed_rows()](const Json& entry) { return timed.contains(row_of(entry)); });
}

void Document::append(const Document& other) {
  // The noisier part speaks for the whole.
  for (const auto& item : other.context.items()) {
    const auto level = [&](const Document& part) { return parse_number<double>(part.fact(item.key())).value_or(0); };
    const bool noisier = item.key() == "noise" ? fact("noise") == "none"
                                               : item.key().starts_with("noise_") && level(other) > level(*this);
    if (noisier || !context.contains(item.key())) context[item.key()] = item.value();
  }
  std::set<std::string> own;
  for (const Json& entry : entries) own.insert(row_of(entry));
  for (const std::string& row : other.timed_rows()) {
    if (!own.contains(row) || timed_rows().contains(row)) continue;
    own.erase(row);
    entries = entries_where(entries, [&](const Json& entry) { return row_of(entry) != row; });
  }
  for (const Json& entry : other.entries) {
    if (!own.contains(row_of(entry))) entries.push_back(entry);
  }
}

std::vector<Document> parse_documents(std::string_view text) {
  try {
    Json report = parse_report_json<Json>(text);
    const Document whole{report.value("context", Json::object()), std::move(report["benchmarks"])};
    if (!whole.context.is_object()) fail("its context is not an object, so it is not a Google Benchmark report");
    whole.timed_rows();  // reads all that is read of an entry later
    const auto machines = whole.context.find(kMachinesKey);
    if (machines == whole.context.end() || !machines->is_array()) return {whole};
    return split_machines(*machines, whole.entries);
  } catch (const Json::exception& error) {
    fail("it is not a Google Benchmark report: {}", error.what());
  }
}

Json join_documents(const std::vector<Document>& machines) {
  Document whole = machines.at(0);
  if (machines.size() > 1) {
    whole = {{{"date", machines[0].fact("date")}, {"ridge_report_version", std::to_string(kReportVersion)}}};
    for (const Document& machine : machines) {
      whole.context[kMachinesKey].push_back(machine.context);
      for (const Json& entry : machine.entries) whole.entries.push_back(on_machine(entry, machine.fact(kMachineKey)));
    }
  }
  // compare.py sorts by these, and each part counted its own from 0.
  std::map<std::string, std::size_t> families;
  for (Json& entry : whole.entries) {
    const std::size_t family = families.try_emplace(row_of(entry), families.size()).first->second;
    if (entry.contains("family_index")) entry["family_index"] = family;
  }
  return {{"context", std::move(whole.context)}, {"benchmarks", std::move(whole.entries)}};
}

}  // namespace ridge
