#pragma once

#include <optional>
#include <string>

#include "bench/engines/framework.h"

// A Python that the user has named for a framework, with their own build of it.
namespace ridge {

// RIDGE_PYTHON_NAME.
std::string python_variable(const Framework& framework);

// Empty if the variable is not set, or if the framework is no Python module.
std::string own_python(const Framework& framework);

struct OwnFramework {
  std::optional<std::string> version;
  std::string problem;  // why it has none
};

// The first call imports the framework in that Python, which may take seconds.
const OwnFramework& own_framework(const Framework& framework);

}  // namespace ridge
