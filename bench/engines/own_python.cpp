#include "bench/engines/own_python.h"

#include <fmt/core.h>

#include <cstdlib>
#include <map>

#include "bench/engines/installation.h"
#include "support/error.h"
#include "support/system/process.h"
#include "support/text.h"

namespace ridge {
namespace {

OwnFramework import_framework(const Framework& framework) {
  constexpr double kPatienceSeconds = 120;
  constexpr std::string_view kVersionMark = "ridge: version ";  // a framework may print lines of its own
  std::vector<std::string> command = framework_worker_command(framework);
  command.push_back("--version-of=" + framework.module);
  const auto failed = [&](std::string_view cause) {
    return OwnFramework{.problem =
                            printable(fmt::format("{} names '{}', which cannot import {}: {}",
                                                  python_variable(framework), command[0], framework.module, cause))};
  };
  try {
    const Captured answer = capture_program(command, kPatienceSeconds);
    for (const std::string_view line : split(answer.out, '\n')) {
      if (line.starts_with(kVersionMark)) return {std::string(trim(line.substr(kVersionMark.size())))};
    }
    if (answer.ending.failure().empty()) return failed("it does not answer as a Python does");
    const bool says_why = answer.ending.signal == 0 && !trim(answer.err).empty();
    return failed(says_why ? split(trim(answer.err), '\n').back() : "it " + answer.ending.failure());
  } catch (const InputError&) {
    return failed("there is no such program");
  }
}

}  // namespace

std::string python_variable(const Framework& framework) { return "RIDGE_PYTHON_" + upper_case(framework.name); }

std::string own_python(const Framework& framework) {
  const char* named = framework.module.empty() ? nullptr : std::getenv(python_variable(framework).c_str());
  return named != nullptr ? named : "";
}

const OwnFramework& own_framework(const Framework& framework) {
  static std::map<const Framework*, OwnFramework> imported;
  if (!imported.contains(&framework)) imported[&framework] = import_framework(framework);
  return imported[&framework];
}

}  // namespace ridge
