#include "bench/engines/devices.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/runtime/device.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

bool has_devices(const Engine* engine) {
  return engine->provider != nullptr ? engine->provider->has_device() : !engine->framework->devices.empty();
}

// Why an engine does not know the name; empty if it does.
std::string objection_of(const Engine& engine, const Choices& choices) {
  if (engine.provider != nullptr && !engine.available()) return "";  // its rows say that it is not in this build
  if (engine.provider != nullptr && engine.provider->has_device()) {
    try {
      choose_device(engine.provider->list_devices(choices.most_device_threads), choices.device);
    } catch (const Unsupported&) {
      // Having no device at all is not bad input. The rows give the reason.
    } catch (const InputError& error) {
      constexpr std::string_view kOption = "--device: ";
      const std::string_view message = error.what();
      return std::string(message.substr(message.starts_with(kOption) ? kOption.size() : 0));
    }
    return "";
  }
  if (lower_case(trim(choices.device)) == "cpu") return "";
  if (!has_devices(&engine)) return fmt::format("{} runs only on the CPU", engine.name);
  if (!device_for(*engine.framework, choices.device).empty()) return "";
  return fmt::format("{} knows only cpu, gpu, {}", engine.name, fmt::join(engine.framework->devices, ", "));
}

// Scripts give one --device to each engine in turn, and those that run only on the CPU ignore an OpenCL device.
bool names_a_providers_device(const Choices& choices) {
  return std::ranges::any_of(engines(), [&](const Engine& engine) {
    return engine.provider != nullptr && has_devices(&engine) && objection_of(engine, choices).empty();
  });
}

}  // namespace

std::string device_for(const Framework& framework, const std::string& name) {
  const std::string lower = lower_case(trim(name));
  if (lower == "gpu") return framework.devices.empty() ? "" : lower;
  const std::vector<std::string_view> parts = split(lower, ':');
  if (parts.size() > 2 || std::ranges::count(framework.devices, parts[0]) == 0) return "";
  return parts.size() == 1 || parse_number<std::uint8_t>(parts[1]) ? lower : "";
}

void check_device(const std::vector<const Engine*>& chosen, const Choices& choices) {
  if (choices.device.empty()) return;
  const auto knows = [&](const Engine* engine) { return objection_of(*engine, choices).empty(); };
  if (std::ranges::any_of(chosen, knows)) {
    for (const Engine* engine : chosen) {
      if (engine->framework == nullptr || !has_devices(engine) || knows(engine)) continue;
      note(fmt::format("--device: {}, so it runs on the CPU", objection_of(*engine, choices)));
    }
    return;
  }
  const bool any_has_devices = std::ranges::any_of(chosen, has_devices);
  if (!any_has_devices && names_a_providers_device(choices)) return;
  std::vector<std::string> objections;
  for (const Engine* engine : chosen) {
    const std::string objection = has_devices(engine) == any_has_devices ? objection_of(*engine, choices) : "";
    if (!objection.empty() && std::ranges::count(objections, objection) == 0) objections.push_back(objection);
  }
  fail("--device: no chosen engine can use '{}': {}", choices.device, fmt::join(objections, "; "));
}

void require_device(const Engine& engine, const Choices& choices) {
  if (engine.provider == nullptr || choices.device.empty()) return;
  if (const std::string objection = objection_of(engine, choices); !objection.empty()) throw Unsupported(objection);
}

std::string framework_devices_text() {
  std::vector<std::string> offers;
  for (const Framework& framework : frameworks()) {
    if (!framework.devices.empty())
      offers.push_back(fmt::format("{} for {}", fmt::join(framework.devices, " or "), framework.name));
  }
  return fmt::format("{}", fmt::join(offers, "; "));
}

}  // namespace ridge
