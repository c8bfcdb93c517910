#pragma once

#include <string>
#include <utility>
#include <vector>

#include "kernels/runtime/device.h"

namespace ridge {

// The version of what Ridge adds to Google Benchmark's JSON: its context keys, names and counters.
inline constexpr int kReportVersion = 1;

// In the context only where the times are an emulator's, and so say nothing of speed.
inline constexpr const char* kEmulatorKey = "emulated_by";

// The counter of --instructions, and the context key that says how it was counted.
inline constexpr const char* kInstructionsCounter = "instructions";
inline constexpr const char* kInstructionsFromKey = "instructions_from";

using ContextEntries = std::vector<std::pair<std::string, std::string>>;

// What a report says about the machine, the build and the libraries. Google Benchmark adds the caches and the load.
ContextEntries describe_setup();

ContextEntries describe_device(const DeviceInfo& device);

}  // namespace ridge
