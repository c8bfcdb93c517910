#include "tools/survey/equipment.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/engines/own_python.h"
#include "bench/hardware/peaks.h"
#include "support/clock.h"
#include "support/text.h"

namespace ridge::survey {
namespace {

double halfway_to(double deadline) { return (monotonic_seconds() + deadline) / 2; }

void find_devices(const Programs& programs, const Path& output, SurveyLog& log, double deadline, Equipment& found) {
  Drivers drivers = find_drivers(programs, output / "opencl-vendors", log, halfway_to(deadline));
  found.opencl_environment = drivers.environment;
  found.notes = drivers.notes;
  drivers.environment[kPeaksVariable] = "off";
  const Captured answer = log.run({programs.ridge, "info", "--json"}, deadline, drivers.environment);
  Json info = json_printed_by(answer);
  const auto leave_out = [&](const std::string& cause) {
    found.absences.leave_out("OpenCL devices", cause);
    found.notes.push_back(fmt::format("No OpenCL device is measured: {}.", cause));
  };
  if (answer.ending.timed_out()) return leave_out("ridge info did not list them in time");
  if (!info.is_object()) {
    const std::string failure = failure_of(answer);
    return found.absences.add_failure("OpenCL devices", "ridge info " + (failure.empty() ? "gave no answer" : failure));
  }
  for (const auto& item : info.items()) {
    if (item.value().is_string()) found.context[item.key()] = item.value();
  }
  for (const Json& listed : info["opencl_devices"]) {
    const DeviceInfo& device = found.devices.emplace_back(DeviceInfo{.index = listed.at("index"),
                                                                     .name = listed.at("name"),
                                                                     .type = listed.at("type"),
                                                                     .platform = listed.at("platform"),
                                                                     .driver = listed.at("driver"),
                                                                     .api_name = "OpenCL"});
    found.notes.push_back(fmt::format("OpenCL device {} is {} ({}), on {}, with the driver {}.", device.index,
                                      device.name, device.type, device.platform, device.driver));
  }
  if (!found.devices.empty()) return;
  const std::string cause = info.value("opencl_unavailable", "OpenCL is not in this build of Ridge");
  leave_out(fmt::format("{}. Ridge looked for {}", cause, drivers.looked_for));
}

// Adds the frameworks that are available under `environment`. Returns the failure, if there is one.
std::string add_rivals(const Programs& programs, const Environment& environment, SurveyLog& log, double deadline,
                       Equipment& found) {
  const Captured answer = log.run({programs.ridge, "engines", "--json"}, deadline, environment);
  for (const Json& engine : json_printed_by(answer)) {
    const std::string name = engine.at("name");
    if (engine.at("framework") != true || engine.at("available") != true) continue;
    const Framework& framework = find_named(frameworks(), "framework", name);
    if (framework.has_language_models() || std::ranges::count(found.rivals, name, &Rival::name) > 0) continue;
    Rival& rival = found.rivals.emplace_back(Rival{name, engine.at("version"), framework.devices});
    if (const auto python = environment.find(python_variable(framework)); python != environment.end())
      rival.environment.insert(*python);
  }
  return failure_of(answer);
}

// What the user has installed or named comes before the machine's own Python.
void find_rivals(const Programs& programs, SurveyLog& log, double deadline, Equipment& found) {
  std::string failure = add_rivals(programs, {}, log, deadline, found);
  const std::optional<Path> python = find_program("python3");
  Environment environment;
  for (const Framework& framework : frameworks()) {
    const bool is_settled =
        !own_python(framework).empty() || std::ranges::count(found.rivals, framework.name, &Rival::name) > 0;
    if (python && !is_settled) environment[python_variable(framework)] = *python;
  }
  if (failure.empty() && python) failure = add_rivals(programs, environment, log, deadline, found);
  Words names;
  for (const Rival& rival : found.rivals) names.push_back(fmt::format("{} {}", rival.name, rival.version));
  const std::string places = python ? "installed or in " + python->string() : "installed (there is no python3)";
  found.notes.push_back(fmt::format("Frameworks that are {}: {}.", places,
                                    names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
  if (failure.empty()) return;
  found.absences.leave_out("frameworks", "some may be left out, since ridge engines " + failure);
  found.notes.push_back(fmt::format("Of the frameworks, {}.", found.absences.text));
}

}  // namespace

Equipment find_equipment(const Programs& programs, const Path& output, SurveyLog& log, double deadline) {
  Equipment found;
  find_devices(programs, output, log, halfway_to(deadline), found);
  find_rivals(programs, log, deadline, found);
  return found;
}

}  // namespace ridge::survey
