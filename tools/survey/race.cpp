#include "tools/survey/race.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/harness/row.h"
#include "support/error.h"
#include "support/io/scratch.h"
#include "support/text.h"

namespace ridge::survey {

Captured RaceStep::run_with(const Words& flags, SurveyLog& log, double deadline) const {
  Words command = command_;
  command.insert(command.end(), flags.begin(), flags.end());
  return log.run(command, deadline, settings.environment);
}

Words RaceStep::missing_rows() const {
  Words rows = planned_rows_;
  for (const Json& entry : measured_.whole().entries) std::erase(rows, entry.value("run_name", ""));
  return rows;
}

// It goes on by a filter, since --resume would run the failed rows again and forget their failures.
bool RaceStep::run(SurveyLog& log, double deadline) {
  if (planned_rows_.empty()) {
    const Captured listed = run_with({"--benchmark_list_tests"}, log, deadline);
    if (listed.ending.timed_out()) return true;
    failure_ = failure_of(listed);
    if (!failure_.empty()) return false;
    for (const std::string_view row : words(listed.out)) planned_rows_.emplace_back(row);
  }
  const ScratchFolder scratch;
  const Path report = scratch.path() / "report.json";
  const Captured result = run_with(
      {fmt::format("--benchmark_filter=^({})$", fmt::join(missing_rows(), "|")), "--benchmark_out=" + report.string()},
      log, deadline);
  const bool has_ended = std::filesystem::exists(report);
  if (const Path file = has_ended ? report : Path(report) += ".partial"; std::filesystem::exists(file)) {
    Document part = parse_documents(read_text(file)).at(0);
    part.context.erase("incomplete");
    measured_.append(std::move(part));
  }
  if (result.ending.timed_out()) return !missing_rows().empty();
  if (!has_ended || result.ending.signal != 0 || result.ending.status > kExitFinding) failure_ = failure_of(result);
  return false;
}

StepOutcome RaceStep::outcome() const {
  StepOutcome outcome{.document = measured_.whole()};
  Json& entries = outcome.document.entries;
  Index skipped = 0;
  for (const Json& entry : entries) {
    const std::string error = entry.value("error_message", "");
    if (error.starts_with(kSkipped)) {
      ++skipped;
    } else if (!error.empty()) {
      outcome.failures.push_back(fmt::format("{}: {}", entry.value("name", ""), error));
    }
  }
  const Words missing = missing_rows();
  outcome.text = tally({{std::ssize(measured_.timed_rows()), "timed"},
                        {std::ssize(outcome.failures), "FAILED"},
                        {skipped, "skipped"},
                        {std::ssize(missing), "left out"}},
                       "row");
  for (const std::string& row : missing) {
    entries.push_back(skipped_row(row, failure_.empty() ? kNoTimeLeft : "the program failed before this row ended"));
  }
  if (!failure_.empty()) {
    outcome.add_failure(settings.name, fmt::format("{} {}", Path(command_[0]).filename().string(), failure_));
    outcome.text = planned_rows_.empty() ? "FAILED" : "FAILED; " + outcome.text;
  } else if (planned_rows_.empty()) {
    outcome.leave_out(settings.name, kNoTimeLeft);
  }
  outcome.is_cut = failure_.empty() && (planned_rows_.empty() || !missing.empty());
  return outcome;
}

}  // namespace ridge::survey
