#pragma once

#include "tools/survey/step.h"

namespace ridge::survey {

// The tests of a GoogleTest program that pass a filter, in several processes at once. It goes on after one that
// crashes.
class KernelTestsStep : public Step {
 public:
  KernelTestsStep(Settings chosen, Path program, std::string filter)
      : Step(std::move(chosen)), program_(std::move(program)), filter_(std::move(filter)) {}

  bool run(SurveyLog& log, double deadline) override;
  StepOutcome outcome() const override;

 private:
  void list_tests(SurveyLog& log, double deadline);
  void take_results(const Captured& result);

  Path program_;
  std::string filter_;
  bool is_listed_ = false;
  Words waiting_;
  Index passed_ = 0;
  Index skipped_ = 0;
  std::map<std::string, std::string> failures_;  // by test
  std::string failure_;                          // of the program, outside any test
};

}  // namespace ridge::survey
