#include "tools/report/results.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "bench/reports/context.h"
#include "bench/reports/document.h"
#include "bench/validation/cross_check.h"
#include "bench/validation/usefulness.h"
#include "support/error.h"
#include "support/io/json_input.h"
#include "support/numeric/statistics.h"
#include "support/text.h"
#include "tools/profile/document.h"

namespace ridge {
namespace {

// Within a string a quote is escaped, so only a key matches.
bool is_profile(const std::string& text) {
  const auto has_key = [&](std::string_view key) {
    return text.find(fmt::format("\"{}\":", key)) != std::string::npos;
  };
  return has_key(kProfileVersionKey) && !has_key("benchmarks");
}

// Checks the fields that the page's scripts rely on.
std::string checked_profile(const std::string& text) {
  try {
    const auto document = parse_shallow_json<Json>(text);
    const int version = document.at(kProfileVersionKey);
    if (version > kProfileVersion)
      fail("it is a profile of version {}, and this Ridge reads up to {}", version, kProfileVersion);
    if (!document.at("model").is_string() || !document.at("context").is_object()) fail("it is not a whole profile");
    for (const Json& engine : document.at("engines").get_ref<const Json::array_t&>()) {
      if (!engine.contains("error") && !engine.at("layers").is_array()) fail("it is not a whole profile");
    }
    return json_text(document, -1);
  } catch (const Json::exception& error) {
    fail("it is not a whole profile: {}", error.what());
  }
}

// In seconds since 1970. Older reports give no zone.
std::optional<std::time_t> moment_of(const Source& source) {
  const std::string date = source.report.context_value("date");
  for (const char* format : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S"}) {
    std::tm parts{};
    if (strptime(date.c_str(), format, &parts) == nullptr) continue;
    const long offset = parts.tm_gmtoff;
    return timegm(&parts) - offset;
  }
  return std::nullopt;
}

// Times from different kinds of CPU do not make a trend. The hosts of CI jobs change, so host names are ignored.
void name_machines(std::vector<Source>& sources) {
  const auto name_of = [](const Source& source) {
    const Report& report = source.report;
    return report.context_value(report.context_value(kMachineKey).empty() ? "cpu_model" : kMachineKey) +
           (report.context_value(kEmulatorKey).empty() ? "" : ", emulated");
  };
  std::set<std::string> names;
  for (const Source& source : sources) names.insert(name_of(source));
  names.erase("");
  if (names.size() < 2) return;
  for (Source& source : sources) source.machine = name_of(source);
}

// Compares each benchmark with its previous result. Named machines are kept apart; for unnamed ones, a difference in
// the context gives a warning.
Comparison compare_latest(const std::vector<Source>& sources) {
  std::map<std::string, std::vector<std::pair<std::size_t, const ReportRow*>>> histories;
  const auto key = [&](std::size_t i, const ReportRow& row) {
    return sources[i].report.context_value(kMachineKey) + ' ' + row.name;
  };
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const ReportRow& row : sources[i].report.rows) histories[key(i, row)].emplace_back(i, &row);
  }
  std::map<std::pair<std::size_t, std::size_t>, std::pair<Report, Report>> pairs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const ReportRow& row : sources[i].report.rows) {
      const auto& history = histories[key(i, row)];
      if (history.size() < 2 || history.back().first != i) continue;
      const auto [earlier, old_row] = history.end()[-2];
      auto& [before, after] = pairs[{earlier, i}];
      before.rows.push_back(*old_row);
      after.rows.push_back(row);
    }
  }
  Comparison all;
  for (auto& [numbers, reports] : pairs) {
    reports.first.context = sources[numbers.first].report.context;
    reports.second.context = sources[numbers.second].report.context;
    const Comparison one = compare_reports(reports.first, reports.second, {.with_p_values = false});
    all.rows.insert(all.rows.end(), one.rows.begin(), one.rows.end());
    for (const std::string& warning : one.warnings) {
      all.warnings.push_back(
          fmt::format("{} against {}: {}", sources[numbers.first].file, sources[numbers.second].file, warning));
    }
  }
  return all;
}

}  // namespace

std::map<std::string, double> Entry::shown_counters() const {
  const ReportRow& row = latest();
  std::map<std::string, double> counters = row.counters;
  if (row.runs < kLeastRunsForP99) counters.erase("p99_ms");
  if (counters.contains("missed_deadlines")) return counters;  // --rate sets the rates
  for (const char* key : {"gflops", "gbps", "executed_gflops", "executed_gbps", "peak_percent", "tokens_per_second"}) {
    if (counters.contains(key)) counters[key] *= median(row.samples) / seconds();
  }
  return counters;
}

std::optional<double> Entry::error() const {
  const std::map<std::string, double>& counters = latest().counters;
  for (const char* key : {"precision_error", "max_error"}) {
    if (counters.contains(key)) return counters.at(key);
  }
  return std::nullopt;
}

bool Entry::is_useless() const {
  const std::map<std::string, double>& counters = latest().counters;
  if (name.kind != RowName::network) return false;
  if (counters.contains(kPrecisionCosine)) return counters.at(kPrecisionCosine) < kLeastUsefulCosine;
  // Older reports have only the error, which is 1 for outputs that are all zero.
  return counters.contains("precision_error") && counters.at("precision_error") >= 1;
}

bool Entry::is_unchecked() const { return name.kind == RowName::network && says_unchecked(latest().label); }

Results::Results(const std::vector<std::string>& files) {
  std::map<Path, int> duplicates;
  for (const std::string& file : files) ++duplicates[Path(file).filename()];
  for (const std::string& file : files) {
    const std::string text = read_text(file);
    within(file, [&] {
      if (is_profile(text)) {
        profiles.push_back(checked_profile(text));
        return;
      }
      const std::string name = duplicates[Path(file).filename()] > 1 ? file : Path(file).filename().string();
      Report report = parse_report(text);
      if (!report.context.contains("machines")) {
        sources.push_back({name, std::move(report)});
        return;
      }
      for (const Document& machine : parse_documents(text)) {
        sources.push_back({fmt::format("{} ({})", name, machine.context_value(kMachineKey)),
                           parse_report(json_text(join_documents({machine}), -1))});
      }
    });
  }
  if (sources.size() > 2 &&
      std::ranges::all_of(sources, [](const Source& one) { return moment_of(one).has_value(); })) {
    std::ranges::stable_sort(sources, {}, moment_of);
  }
  name_machines(sources);
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> places;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const ReportRow& row : sources[i].report.rows) {
      const auto [place, added] = places.try_emplace({sources[i].machine, row.name}, entries.size());
      if (added) entries.push_back({RowName(row.name)});
      entries[place->second].history.emplace_back(i, &row);
    }
  }
  if (entries.empty() && profiles.empty()) fail("the reports hold no benchmark");
  changes = compare_latest(sources);
}

}  // namespace ridge
