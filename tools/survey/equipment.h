#pragma once

#include "kernels/runtime/device.h"
#include "tools/survey/drivers.h"
#include "tools/survey/step.h"

namespace ridge::survey {

// A framework that is installed, or that the machine's own Python has.
struct Rival {
  std::string name;
  std::string version;
  Words devices;            // the names by which --device takes it off the CPU
  Environment environment;  // that names its Python, if the survey has found it there
};

// What a survey finds to measure. Drivers and frameworks may crash or hang, so other processes ask them.
struct Equipment {
  Json context = Json::object();  // the machine and the build, as a report has them
  std::vector<DeviceInfo> devices;
  Environment opencl_environment;
  std::vector<Rival> rivals;
  Words notes;           // for the summary
  StepOutcome absences;  // what failed, or is not here
};

// `output` is the survey's folder.
Equipment find_equipment(const Programs& programs, const Path& output, SurveyLog& log, double deadline);

}  // namespace ridge::survey
