#include "tools/survey/findings.h"

#include <fmt/format.h>

#include "bench/reports/context.h"
#include "support/cli/console.h"
#include "support/io/file_set.h"
#include "support/text.h"
#include "tools/report/writers.h"

namespace ridge::survey {
namespace {

// The steps' outcomes, put together.
struct Totals {
  void add(const StepOutcome& outcome, const std::string& report) {
    failures.insert(failures.end(), outcome.failures.begin(), outcome.failures.end());
    reports[report].append(outcome.document);
  }

  std::map<std::string, DocumentBuilder> reports;  // by file
  std::vector<TableRow> table = {{"step", "seconds", "result"}};
  Words failures;
  Words cut_steps;
};

Totals add_up(const Equipment& equipment, const Steps& steps) {
  Totals totals;
  totals.add(equipment.absences, Step::Settings().report);
  for (const auto& step : steps) {
    const StepOutcome outcome = step->outcome();
    totals.add(outcome, step->settings.report);
    totals.reports[step->settings.report].set_context_value("survey:" + step->settings.name, outcome.text);
    totals.table.push_back({step->settings.name, fmt::format("{:.0f}", step->seconds), outcome.text});
    if (outcome.is_cut) totals.cut_steps.push_back(step->settings.name);
  }
  return totals;
}

// Returns the files.
Words write_reports(const Path& folder, Totals& totals, const Equipment& equipment, const std::string& incomplete) {
  Words files;
  for (auto& [name, report] : totals.reports) {
    report.append({equipment.context});  // for a report in which no sweep has described the machine
    report.set_context_value("ridge_report_version", std::to_string(kReportVersion));
    report.set_context_value("command_line", "ridge survey");
    if (!incomplete.empty()) report.set_context_value("incomplete", incomplete);
    write_file(files.emplace_back(folder / name), json_text(join_documents({report.whole()})) + '\n');
  }
  return files;
}

std::string verdict_on(const Words& failures) {
  constexpr std::size_t kMostShown = 20;
  if (failures.empty()) return "Nothing failed.\n";
  std::string text = fmt::format("FAILED: {}, which log.txt explains.\n", counted(std::ssize(failures), "finding"));
  for (std::size_t i = 0; i < std::min(failures.size(), kMostShown); ++i)
    text += wrapped("- " + printable(failures[i]), kWidestLine);
  return failures.size() > kMostShown ? text + "The page lists the rest.\n" : text;
}

}  // namespace

Findings write_findings(const Path& folder, const Equipment& equipment, const Steps& steps, const SurveyLog& log,
                        bool has_ended) {
  Totals totals = add_up(equipment, steps);
  std::string incomplete = has_ended ? "" : "the survey has not ended";
  if (has_ended && !totals.cut_steps.empty())
    incomplete = fmt::format("the time limit cut these steps short: {}", fmt::join(totals.cut_steps, "; "));
  const Results results(write_reports(folder, totals, equipment, incomplete));

  std::string summary;
  const auto say = [&](const std::string& text) { summary += wrapped(printable(text), kWidestLine); };
  if (equipment.context.contains("cpu_model")) {
    say(fmt::format("The CPU is {}, with {}.", equipment.context.value("cpu_model", ""),
                    equipment.context.value("instruction_set", "")));
  }
  for (const std::string& line : equipment.notes) say(line);
  summary += fmt::format("\n{}\n", format_table(totals.table, "<><"));
  if (!incomplete.empty()) {
    say(fmt::format(
        "This is incomplete, since {}. The page lists what is left out. The winners below are among the rows that were "
        "timed, and a race that is cut does not measure noise.",
        incomplete));
    summary += '\n';
  }
  const std::vector<Winner> winners = find_winners(results);
  if (!winners.empty()) summary += format_table_within(winners_table(winners), "<", kWidestLine) + '\n';
  say(answer_text(results, winners));
  const std::string noise = totals.reports[Step::Settings().report].context_value("noise");
  if (!noise.empty() && noise != "none") say(fmt::format("A noisy machine may have bent these times: {}.", noise));
  summary += verdict_on(totals.failures);

  const std::string page = write_page(results);
  write_files({{folder / "report.html", page}, {folder / "log.txt", log.text()}, {folder / kSummaryFile, summary}});
  return {summary, !totals.failures.empty()};
}

}  // namespace ridge::survey
