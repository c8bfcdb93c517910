#pragma once

#include <optional>
#include <vector>

#include "support/io/path.h"

// How hot the CPUs are, and what that costs. `root` is for tests.
namespace ridge {

// The hottest of the sensors that are named for a CPU, or else of all. Empty where the system shows none.
std::optional<double> read_celsius(const Path& root = "/");

// The lowest share of its top clock that the system now allows any of these CPUs. A phone throttles by lowering that.
double read_clock_limit(const std::vector<int>& cpus, const Path& root = "/");

// Waits until the CPUs are back near `celsius`, or for `most_seconds`. Without a sensor it waits all that time.
void cool_down(std::optional<double> celsius, double most_seconds, const Path& root = "/");

}  // namespace ridge
