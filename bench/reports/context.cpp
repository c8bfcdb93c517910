#include "bench/reports/context.h"

#include <fmt/format.h>

#include <cstdlib>

#include "bench/engines/engine.h"
#include "kernels/core/provider.h"
#include "kernels/providers/simd/peaks.h"
#include "support/system/machine.h"
#include "support/system/self.h"
#include "support/version.h"

namespace ridge {

ContextEntries describe_setup() {
  const Machine& host = machine();
  const BuildInfo build = build_info();
  ContextEntries context = {
      {"cpu_model", host.cpu_model},
      {"instruction_set", std::string(simd::instruction_set())},
      {"allowed_cpus", fmt::format("{}", fmt::join(host.cpus, ","))},
      {"cpu_quota", host.cpu_quota ? fmt::format("{}", *host.cpu_quota) : "none"},
      {"governor", host.governor},
      {"ridge_version", std::string(build.version)},
      {"commit", std::string(build.commit)},
      {"compiler", std::string(build.compiler)},
      {"build_type", std::string(build.build_type)},
  };
  if (!emulator().empty()) context.emplace_back(kEmulatorKey, emulator());
  // The shell that adb starts has asked Android for these.
  for (const auto& [key, variable] : {std::pair("phone", "RIDGE_PHONE"), {"chip", "RIDGE_CHIP"}}) {
    if (const char* value = std::getenv(variable)) context.emplace_back(key, value);
  }
  if (host.big_cpus != host.little_cpus) {
    context.emplace_back("big_cpus", fmt::format("{}", fmt::join(host.big_cpus, ",")));
    context.emplace_back("little_cpus", fmt::format("{}", fmt::join(host.little_cpus, ",")));
  }
  for (const Engine& engine : engines()) {
    if (const auto version = engine.version()) context.emplace_back(engine.name + "_version", *version);
  }
  return context;
}

ContextEntries describe_device(const DeviceInfo& device) {
  return {{device.api + "_device", device.name},
          {device.api + "_device_type", device.type},
          {device.api + "_platform", fmt::format("{} ({})", device.platform, device.platform_version)},
          {device.api + "_driver", device.driver}};
}

}  // namespace ridge
