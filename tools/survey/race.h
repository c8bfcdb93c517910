#pragma once

#include "tools/survey/step.h"

namespace ridge::survey {

// A sweep of ridge-kernels or ridge-networks.
class RaceStep : public Step {
 public:
  RaceStep(Settings chosen, Words command) : Step(std::move(chosen)), command_(std::move(command)) {}

  bool run(SurveyLog& log, double deadline) override;
  StepOutcome outcome() const override;

 private:
  Captured run_with(const Words& flags, SurveyLog& log, double deadline) const;
  Words missing_rows() const;

  Words command_;
  Words planned_rows_;
  DocumentBuilder measured_;
  std::string failure_;  // of the program, and not of one row
};

}  // namespace ridge::survey
