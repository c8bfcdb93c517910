#include "tools/survey/tuning.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/clock.h"
#include "support/text.h"

namespace ridge::survey {

bool TuningStep::run(SurveyLog& log, double deadline) {
  constexpr double kShareForStartingLayers = 0.8;  // the last one ends after the budget
  for (std::size_t i = 0; i < models_.size() && monotonic_seconds() < deadline; ++i) {
    const auto parts = static_cast<double>(std::min(i == 0 ? 2 : models_.size(), models_.size() - i));
    const double budget = kShareForStartingLayers * (deadline - monotonic_seconds()) / parts;
    Words command = command_;
    command.insert(command.end(), {models_[i], "--json", fmt::format("--budget={:.2f}", std::max(budget, 0.01))});
    const Captured result = log.run(command, deadline, settings.environment);
    for (const std::string_view line : split(result.err, '\n')) warnings_ += line.starts_with("warning: ") ? 1 : 0;
    if (result.ending.timed_out()) break;
    if (!failure_of(result).empty()) {
      failures_[models_[i]] = "ridge tune " + failure_of(result);
      continue;
    }
    const Json layers = json_printed_by(result)["layers"];
    const auto has_record = [](const Json& layer) { return layer.value("state", "") != "not reached"; };
    if (!layers.empty() && std::ranges::all_of(layers, has_record)) whole_.insert(models_[i]);
  }
  return false;
}

StepOutcome TuningStep::outcome() const {
  Words unfinished = models_;
  std::erase_if(unfinished,
                [&](const std::string& model) { return whole_.contains(model) || failures_.contains(model); });
  StepOutcome outcome{
      .text = tally(
          {{std::ssize(whole_), "tuned"}, {std::ssize(failures_), "FAILED"}, {std::ssize(unfinished), "unfinished"}},
          "network"),
      .is_cut = !unfinished.empty()};
  // A candidate that gives a wrong answer is only a warning.
  if (warnings_ > 0) outcome.text += fmt::format("; {} in the log", counted(warnings_, "warning"));
  for (const auto& [model, cause] : failures_) outcome.add_failure(fmt::format("{}/{}", settings.name, model), cause);
  for (const std::string& model : unfinished) {
    outcome.document.entries.push_back(skipped_row(fmt::format("{}/{}", settings.name, model),
                                                   "for lack of time, some or all of its layers are not tuned"));
  }
  return outcome;
}

}  // namespace ridge::survey
