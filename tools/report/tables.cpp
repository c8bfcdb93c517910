#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "support/error.h"
#include "support/text.h"
#include "tools/report/writers.h"

namespace ridge {
namespace {

std::string markdown_text(std::string_view raw) {
  const std::string text = printable(raw);
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '<' || letter == '>' || letter == '&' || letter == '@') {  // the last would call a user on GitHub
      escaped += letter == '@' ? "@&#8203;" : (letter == '&' ? "&amp;" : (letter == '<' ? "&lt;" : "&gt;"));
      continue;
    }
    const bool marks_up = std::string_view("\\`*[]|~#$!").find(letter) != std::string_view::npos;
    if (marks_up || (letter == '_' && !(in_word(i - 1) && in_word(i + 1)))) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string markdown_section(std::string_view heading, const Table& table) {
  if (table.size() < 2) return "";
  std::string text = fmt::format("\n### {}\n\n", heading);
  for (const TableRow& row : table) {
    for (const std::string& cell : row) text += fmt::format("| {} ", markdown_text(cell));
    text += "|\n";
    if (&row == table.data()) text += fmt::format("| {} |\n", fmt::join(TableRow(row.size(), "---"), " | "));
  }
  return text;
}

std::string full_name(const Results& results, const Entry& entry) {
  const std::string& machine = results.source_of(entry).machine;
  return machine.empty() ? entry.latest().name : fmt::format("{} on {}", entry.latest().name, machine);
}

std::string error_cell(const Entry& entry) {
  const std::optional<double> error = entry.error();
  return error ? fmt::format("{:.1e}", *error) : "";
}

Table times_table(const Results& results) {
  Table table = {{"Benchmark", "Time", "Repetitions", "GFLOP/s", "Label", "Error"}};
  for (const Entry& entry : results.entries) {
    const ReportRow& row = entry.latest();
    if (!row.has_time()) continue;
    table.push_back({full_name(results, entry), format_seconds(entry.seconds()),
                     row.aggregate ? "" : std::to_string(row.samples.size()),
                     row.counters.contains("gflops") ? fmt::format("{:.1f}", entry.shown_counters().at("gflops")) : "",
                     row.label, error_cell(entry)});
  }
  return table;
}

void require_benchmarks(const Results& results) {
  if (results.entries.empty()) fail("only the HTML page shows profiles; 'ridge profile --csv' gives their table");
}

// A row's name without its cores and threads.
std::string without_cores_and_threads(const std::string& name) {
  std::vector<std::string_view> parts = split(name, '/');
  std::erase_if(parts,
                [](std::string_view part) { return part.starts_with("cores:") || part.starts_with("threads:"); });
  return fmt::format("{}", fmt::join(parts, "/"));
}

}  // namespace

Table winners_table(const std::vector<Winner>& winners) {
  const RowName::Kind kind = winners.empty() ? RowName::other : winners[0].best->name.kind;
  Table table = {{kind == RowName::network ? "Network" : "Problem", "Fastest", "Time", "Settings", "Nearest rival",
                  "Lead", "Error"}};
  if (kind == RowName::other) return table;
  for (const Winner& winner : winners) {
    const std::optional<double> speedup = winner.speedup();
    table.push_back({winner.subject, winner.best->name.contender, format_seconds(winner.best->seconds()),
                     winner.settings_text(), speedup ? winner.rival->name.contender : "",
                     winner.is_tie() ? "tie" : (speedup ? fmt::format("{:.2f}", *speedup) : ""),
                     error_cell(*winner.best)});
  }
  return table;
}

Table machines_table(const Results& results) {
  using ByMachine = std::map<std::string, const Entry*>;
  struct Timings {
    std::map<std::string, ByMachine> rows;
    ByMachine quickest;
  };
  std::vector<std::string> machines;
  std::map<std::string, Timings> works;
  for (const Entry& entry : results.entries) {
    const std::string& machine = results.source_of(entry).machine;
    if (machine.empty() || !entry.competes()) continue;
    if (std::ranges::count(machines, machine) == 0) machines.push_back(machine);
    Timings& work = works[without_cores_and_threads(entry.latest().name)];
    work.rows[entry.latest().name][machine] = &entry;
    const Entry*& quickest = work.quickest[machine];
    if (quickest == nullptr || entry.seconds() < quickest->seconds()) quickest = &entry;
  }

  Table table = {{"Benchmark"}};
  table[0].insert(table[0].end(), machines.begin(), machines.end());
  table[0].insert(table[0].end(), {"Fastest", "Lead over the slowest"});
  const auto add_row = [&](const std::string& name, const ByMachine& entries, bool shows_threads) {
    if (entries.size() < 2) return;
    TableRow row = {name};
    for (const std::string& machine : machines) {
      row.emplace_back();
      if (!entries.contains(machine)) continue;
      const Entry& entry = *entries.at(machine);
      row.back() = format_seconds(entry.seconds());
      const std::optional<Index> threads = parse_number<Index>(entry.name.setting("threads"));
      if (shows_threads && threads) row.back() += fmt::format(" ({})", counted(*threads, "thread"));
    }
    const auto [fastest, slowest] =
        std::ranges::minmax_element(entries, {}, [](const auto& one) { return one.second->seconds(); });
    const double speedup = slowest->second->seconds() / fastest->second->seconds();
    row.insert(row.end(), {fastest->first, fmt::format("{:.2f}", speedup)});
    table.push_back(row);
  };
  for (const auto& [name, work] : works) {
    bool all_met = false;
    for (const auto& [row_name, entries] : work.rows) {
      add_row(row_name, entries, false);
      all_met = all_met || entries.size() == work.quickest.size();
    }
    // Machines of different sizes have different cores and threads by default.
    if (!all_met) add_row(name, work.quickest, true);
  }
  return table;
}

// Findings come first.
Table changes_table(const Results& results) {
  const auto time = [](std::optional<double> seconds) { return seconds ? format_seconds(*seconds) : ""; };
  std::vector<RowChange> rows = results.changes.rows;
  std::ranges::stable_sort(rows, {}, [](const RowChange& row) {
    if (row.verdict == Verdict::slower || row.verdict == Verdict::failed || !row.growths.empty()) return 0;
    return row.verdict == Verdict::faster || row.verdict == Verdict::fixed ? 1 : 2;
  });
  Table table = {{"Benchmark", "Verdict", "Old", "New", "Change", "Interval", "Remark"}};
  for (RowChange& row : rows) {
    row.growths.push_back(row.remark);
    table.push_back({row.name, std::string(verdict_name(row.verdict)), time(row.old_seconds), time(row.new_seconds),
                     change_text(row.change), interval_text(row.interval),
                     fmt::format("{}", fmt::join(row.growths, "; "))});
  }
  return table;
}

Table absences_table(const Results& results) {
  Table table = {{"Benchmark", "Why"}};
  for (const Entry& entry : results.entries) {
    if (!entry.latest().has_time()) table.push_back({full_name(results, entry), entry.latest().error});
  }
  return table;
}

std::string write_markdown(const Results& results) {
  require_benchmarks(results);
  const std::vector<Winner> winners = find_winners(results);
  Table machines = {{"Report", "Date", "CPU", "CPUs", "Commit", "Noise"}};
  for (const Source& source : results.sources) {
    machines.push_back({source.file});
    for (const char* key : {"date", "cpu_model", "num_cpus", "commit", "noise"})
      machines.back().push_back(source.report.context_value(key));
  }
  Table warnings = {{"Warning"}};
  for (const std::string& warning : results.changes.warnings) warnings.push_back({warning});
  return fmt::format("**{}**\n", markdown_text(answer_text(results, winners))) +
         markdown_section("The fastest", winners_table(winners)) +
         markdown_section("Machine against machine", machines_table(results)) +
         markdown_section("Old against new", changes_table(results)) +
         markdown_section("Before you trust that", warnings) + markdown_section("Times", times_table(results)) +
         markdown_section("What did not run", absences_table(results)) + markdown_section("Machine", machines);
}

std::string write_csv(const Results& results) {
  require_benchmarks(results);
  std::set<std::string> settings;
  std::set<std::string> counters;
  std::set<std::string> axes;  // those that have no column as a setting
  for (const Entry& entry : results.entries) {
    for (const auto& setting : entry.name.settings) settings.insert(setting.first);
    for (const Axis& axis : entry.name.axes) {
      if (axis.first != "engine" && !entry.name.settings.contains(axis.first)) axes.insert(axis.first);
    }
    for (const auto& [source, row] : entry.history) {
      for (const auto& counter : row->counters) counters.insert(counter.first);
    }
  }
  TableRow headings = {"name", "report", "subject", "engine", "time_ms", "repetitions", "error", "label"};
  headings.insert(headings.end(), settings.begin(), settings.end());
  headings.insert(headings.end(), counters.begin(), counters.end());
  headings.insert(headings.end(), axes.begin(), axes.end());
  if (!axes.empty()) headings.emplace_back("contender");
  std::string text = csv_line(headings);
  const auto number = [](double value) { return std::isnan(value) ? "" : fmt::format("{:.12g}", value); };
  for (const Entry& entry : results.entries) {
    for (const auto& [source, row] : entry.history) {
      TableRow cells = {row->name,
                        results.sources[source].file,
                        entry.name.subject,
                        entry.name.engine,
                        row->has_time() ? number(1e3 * row->time().seconds) : "",
                        row->aggregate ? "" : std::to_string(row->samples.size()),
                        row->error,
                        row->label};
      for (const std::string& key : settings) cells.push_back(entry.name.setting(key));
      for (const std::string& key : counters)
        cells.push_back(row->counters.contains(key) ? number(row->counters.at(key)) : "");
      for (const std::string& key : axes) {
        const auto axis = std::ranges::find(entry.name.axes, key, &Axis::first);
        cells.push_back(axis != entry.name.axes.end() ? axis->second : "");
      }
      if (!axes.empty()) cells.push_back(entry.name.contender);
      text += csv_line(cells);
    }
  }
  return text;
}

}  // namespace ridge
