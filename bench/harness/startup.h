#pragma once

#include <string>
#include <vector>

#include "models/locations/location.h"

namespace ridge {

// Both lists start with the program's name.
struct CommandLine {
  std::vector<std::string> given;
  std::vector<std::string> shown;  // without secrets: only this may be printed or stored
};

// Every program's first step. From here on, the secrets in its arguments are hidden from messages and from the list of
// processes, and no output replaces an input or a model's weights.
CommandLine start_program(int argc, char** argv, std::string (*show)(const std::string& argument) = without_secrets);

}  // namespace ridge
