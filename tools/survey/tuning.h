#pragma once

#include "tools/survey/step.h"

namespace ridge::survey {

// 'ridge tune' on each of some models. It runs only once, so that all the rows after it follow the same records.
class TuningStep : public Step {
 public:
  // `command` lacks the model and the budget. The first model gets as much time as all the others.
  TuningStep(Settings chosen, Words command, Words models)
      : Step(std::move(chosen)), command_(std::move(command)), models_(std::move(models)) {}

  bool run(SurveyLog& log, double deadline) override;
  StepOutcome outcome() const override;

 private:
  Words command_;
  Words models_;
  std::set<std::string> whole_;                  // the models whose layers all have records
  std::map<std::string, std::string> failures_;  // by model
  Index warnings_ = 0;
};

}  // namespace ridge::survey
