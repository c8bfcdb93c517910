#include "tools/survey/step.h"

#include "bench/harness/row.h"
#include "bench/reports/axes_json.h"
#include "support/cli/console.h"
#include "support/clock.h"

namespace ridge::survey {
namespace {

// With the keys that Google Benchmark gives such a row, which its compare.py reads.
Json failed_row(const std::string& name, const std::string& cause) {
  return {{"name", name},           {"family_index", 0},       {"per_family_instance_index", 0},
          {"run_name", name},       {"run_type", "iteration"}, {"error_occurred", true},
          {"error_message", cause}, {"iterations", 0},         {"real_time", 0},
          {"cpu_time", 0},          {"time_unit", "ms"},       {kAxesKey, axes_json(RowName(name).axes)}};
}

}  // namespace

void StepOutcome::add_failure(const std::string& name, const std::string& cause) {
  failures.push_back(fmt::format("{}: {}", name, cause));
  document.entries.push_back(failed_row(name, cause));
}

void StepOutcome::leave_out(const std::string& name, std::string reason) {
  text = std::move(reason);
  document.entries.push_back(skipped_row(name, text));
}

void run_steps(const Steps& steps, SurveyLog& log, double deadline, const std::function<void()>& on_progress) {
  constexpr double kSecondsWorthAnotherRound = 5;
  std::vector<Step*> waiting;
  for (const auto& step : steps) waiting.push_back(step.get());
  do {
    double weights = 0;
    for (const Step* step : waiting) weights += step->settings.weight;
    for (Step* const step : std::exchange(waiting, {})) {
      const double start = monotonic_seconds();
      if (start >= deadline) return;
      const double share = (deadline - start) * std::min(step->settings.weight / weights, 1.0);
      weights -= step->settings.weight;
      note(fmt::format("{}, for at most {:.0f} s of the {:.0f} s left", step->settings.name, share, deadline - start));
      if (step->run(log, start + share)) waiting.push_back(step);
      step->seconds += monotonic_seconds() - start;
      on_progress();
    }
  } while (!waiting.empty() && deadline - monotonic_seconds() > kSecondsWorthAnotherRound);
}

std::string tally(const std::vector<std::pair<Index, const char*>>& counts, std::string_view noun) {
  std::string text;
  for (const auto& [count, state] : counts) {
    if (text.empty()) {
      text = fmt::format("{} {}", counted(count, noun), state);
    } else if (count > 0) {
      text += fmt::format(", {} {}", count, state);
    }
  }
  return text;
}

Json skipped_row(const std::string& name, const std::string& reason) {
  return failed_row(name, std::string(kSkipped) + reason);
}

}  // namespace ridge::survey
