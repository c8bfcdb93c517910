#pragma once

#include <functional>
#include <memory>

#include "bench/reports/document.h"
#include "support/numeric/tensor.h"
#include "tools/survey/log.h"

namespace ridge::survey {

// What a step has come to so far.
struct StepOutcome {
  std::string text;                   // as "14 rows timed, 4 left out"
  std::vector<std::string> failures;  // a line for each
  bool is_cut = false;                // whether it left something out for lack of time
  Document document;                  // its rows, and one with a reason for whatever failed or was left out

  void add_failure(const std::string& name, const std::string& cause);
  // `reason` becomes the text.
  void leave_out(const std::string& name, std::string reason);
};

// A part of a survey, which may be stopped at any moment and keeps what it has measured.
class Step {
 public:
  struct Settings {
    std::string name;
    double weight = 1;  // its share of the time is in proportion to this
    Environment environment;
    std::string report = "report.json";  // the file that gets its rows
  };

  explicit Step(Settings chosen) : settings(std::move(chosen)) {}
  virtual ~Step() = default;

  // Goes on from where it stopped, until `deadline` at the latest. Returns whether more time would be of use.
  virtual bool run(SurveyLog& log, double deadline) = 0;
  virtual StepOutcome outcome() const = 0;

  const Settings settings;
  double seconds = 0;  // that it has taken
};

using Steps = std::vector<std::unique_ptr<Step>>;

// Gives each step in turn its share of the time that is left, so that what one does not need goes to those after it.
// What is left at the end goes to those that were cut. `on_progress` is called after each.
void run_steps(const Steps& steps, SurveyLog& log, double deadline, const std::function<void()>& on_progress);

// As "14 rows timed, 4 left out". Any count but the first is shown only if it is not zero.
std::string tally(const std::vector<std::pair<Index, const char*>>& counts, std::string_view noun);

// An entry of a report.
Json skipped_row(const std::string& name, const std::string& reason);

inline constexpr const char* kNoTimeLeft = "left out for lack of time";

}  // namespace ridge::survey
