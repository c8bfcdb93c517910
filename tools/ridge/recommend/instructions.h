#pragma once

#include <string>
#include <vector>

#include "tools/ridge/recommend/candidate.h"

namespace ridge {

// How to run a candidate in a program of one's own.
struct Instructions {
  std::string command;  // that makes the file to ship; empty if that is the user's own
  std::string advice;
  std::string code;  // lines that load the file with the settings that were measured; empty if there is only advice
};

// `name` starts the names of new files. `calibration` is the arguments with which 'ridge quantize' finds real inputs.
Instructions instructions_for(const Candidate& candidate, const std::string& name, const std::string& calibration);

}  // namespace ridge
