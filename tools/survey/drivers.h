#pragma once

#include "tools/survey/log.h"
#include "tools/survey/programs.h"

// OpenCL's loader knows only the drivers that a folder of .icd files lists, and a container often has a GPU's driver
// without its file.
namespace ridge::survey {

struct Drivers {
  Words notes;              // on those that do not load, and those that were not listed
  std::string looked_for;   // for when there is no device
  Environment environment;  // under which the loader also finds those that were not listed
};

// If some are not listed, it lists them all in `own_list`, which is a folder.
Drivers find_drivers(const Programs& programs, const Path& own_list, SurveyLog& log, double deadline);

// A driver may crash as it loads, so each is tried in a process of its own: 'ridge survey' with this option.
inline constexpr const char* kLoadDriverOption = "--load-driver";
// Prints the library's path. Throws InputError with the loader's message.
void load_driver(const std::string& library);

}  // namespace ridge::survey
