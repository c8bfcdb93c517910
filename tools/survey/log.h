#pragma once

#include <string>
#include <vector>

#include "support/io/json_output.h"
#include "support/system/process.h"

namespace ridge::survey {

using Words = std::vector<std::string>;

// Runs a survey's programs, and keeps each command with what it printed. Deadlines are in monotonic_seconds().
class SurveyLog {
 public:
  std::vector<Captured> run_all(const std::vector<Words>& commands, double deadline, const Environment& environment);
  Captured run(const Words& command, double deadline, const Environment& environment) {
    return run_all({command}, deadline, environment)[0];
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// For a shell, with a space before each.
std::string assignments_text(const Environment& environment);

// How a program failed, with its last message. Empty if it ended well.
std::string failure_of(const Captured& result);

// What a program printed for --json, after anything that a driver printed. Null if there is none.
Json json_printed_by(const Captured& result);

}  // namespace ridge::survey
