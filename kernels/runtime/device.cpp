#include "kernels/runtime/device.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string listing(const std::vector<DeviceInfo>& devices) {
  std::vector<std::string> names(devices.size());
  std::ranges::transform(devices, names.begin(), [](const DeviceInfo& device) {
    return fmt::format("{} ({}, on {})", device.index, device.name, device.platform);
  });
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, std::string_view choice) {
  if (choice.empty()) {
    const auto gpu = std::ranges::find(devices, "gpu", &DeviceInfo::type);
    return gpu != devices.end() ? *gpu : devices.at(0);
  }
  const std::string wanted = lower_case(trim(choice));
  const std::optional<Index> index = parse_number<Index>(wanted);
  const auto holds = [&](const std::string& text) { return lower_case(text).find(wanted) != std::string::npos; };
  // How closely a device matches; 0 for not at all. A short number is only ever an index, but "4090" is a name.
  const auto closeness = [&](const DeviceInfo& device) {
    if (index == device.index) return 4;
    if (wanted.empty() || (index && wanted.size() < 3)) return 0;
    if (lower_case(device.name) == wanted || device.type == wanted) return 3;
    if (holds(device.name)) return 2;
    return holds(device.platform) || holds(device.platform_version) ? 1 : 0;
  };
  const int best = closeness(std::ranges::max(devices, {}, closeness));
  if (best == 0)
    fail("--device: no {} device matches '{}'; the devices are {}", devices[0].api_name, choice, listing(devices));
  std::vector<DeviceInfo> matches;
  std::ranges::copy_if(devices, std::back_inserter(matches), [&](const auto& one) { return closeness(one) == best; });
  if (matches.size() > 1) fail("--device: '{}' could be any of {}; give an index", choice, listing(matches));
  return matches[0];
}

}  // namespace ridge
