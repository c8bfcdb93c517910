#pragma once

#include <cstdlib>
#include <string>

namespace ridge {

// The --device of the kernel tests, which 'ridge survey' sets to each device in turn. Empty for the default.
inline std::string device_under_test() {
  const char* chosen = std::getenv("RIDGE_TEST_DEVICE");
  return chosen != nullptr ? chosen : "";
}

}  // namespace ridge
