// The page is the files of page/ and Chart.js, around the results as JSON. Its scripts put names in only as text.
#include <algorithm>
#include <array>

#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/report/writers.h"

namespace ridge {
namespace page {
const std::map<std::string_view, std::string_view>& embedded_files();
}

namespace {

Json entry_json(const Entry& entry) {
  constexpr std::array kKinds = {"network", "kernel", "other"};
  const ReportRow& row = entry.latest();
  Json history = Json::array();
  for (const auto& [source, earlier] : entry.history) {
    if (earlier->has_time()) history.push_back({source, earlier->time().seconds});
  }
  return {{"name", row.name},
          {"kind", kKinds.at(entry.name.kind)},
          {"subject", entry.name.subject},
          {"contender", entry.name.contender},
          {"settings", entry.name.settings},
          {"source", entry.history.back().first},
          {"seconds", entry.seconds()},
          {"spread", row.time().spread},
          {"error", or_null(entry.error())},
          {"histogram", row.histogram},
          {"competes", entry.competes()},
          {"samples", row.samples},
          {"label", row.label},
          {"counters", entry.shown_counters()},
          {"history", history}};
}

Json page_data(const Results& results) {
  const std::vector<Winner> winners = find_winners(results);
  Json sources = Json::array();
  for (const Source& source : results.sources) {
    sources.push_back({{"file", source.file}, {"machine", source.machine}, {"context", source.report.context}});
  }
  Json rows = Json::array();
  for (const Entry& entry : results.entries) {
    if (entry.latest().has_time()) rows.push_back(entry_json(entry));
  }
  Json profiles = Json::array();
  for (const std::string& text : results.profiles) profiles.push_back(Json::parse(text));
  return {{"answer", answer_text(results, winners)}, {"winners", winners_table(winners)},
          {"machines", machines_table(results)},     {"changes", changes_table(results)},
          {"warnings", results.changes.warnings},    {"absences", absences_table(results)},
          {"sources", std::move(sources)},           {"rows", std::move(rows)},
          {"profiles", std::move(profiles)}};
}

// Only '<' could end the script that holds it.
std::string script_safe(const std::string& json) {
  std::string text;
  text.reserve(json.size());
  for (const char& letter : json) text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

std::string write_page(const Results& results) {
  const auto& files = page::embedded_files();
  // Between two '@' the template names a file, or the data.
  const std::vector<std::string_view> pieces = split(files.at("page.html"), '@');
  std::string text;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i] == "data") {
      text += script_safe(json_text(page_data(results), -1));
    } else {
      text += i % 2 == 0 ? pieces[i] : files.at(pieces[i]);
    }
  }
  return text;
}

}  // namespace ridge
