#include "bench/harness/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "bench/engines/devices.h"
#include "graphs/execution/tuning_records.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/device.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

bool is_provider(const Engine& engine) { return engine.provider != nullptr && engine.provider->name == engine.name; }

}  // namespace

void add_program_cache_option(Command& command, std::string& path) {
  command.option("--cl-cache", "FILE", path,
                 "The file of compiled OpenCL programs (default: cl-compiled-program.bin in the cache folder)");
}

void ChoiceOptions::add_to(Command& command) {
  std::vector<std::string> lists;
  for (const Provider& provider : providers()) {
    if (!provider.algorithms.empty())
      lists.push_back(fmt::format("{}: {}", provider.name, fmt::join(offered_algorithms(provider), ", ")));
  }
  command.option("--algorithm", "NAME", algorithms_,
                 fmt::format("Use this wherever it applies. {}", fmt::join(lists, "; ")));
  command.option("--device", "INDEX|NAME", device_,
                 fmt::format("An OpenCL device, as 'ridge info' lists it (default: the first GPU, or else the first "
                             "device); {}; gpu for all of those",
                             framework_devices_text()));
  add_program_cache_option(command, program_cache_);
}

void ChoiceOptions::add_records_to(Command& command) {
  command.option("--records", "FILE", records_,
                 "The tuning records for auto and opencl (default: tuning.json in the cache folder)");
}

std::vector<std::string> ChoiceOptions::algorithms() const {
  std::vector<std::string> names(algorithms_.size());
  std::ranges::transform(algorithms_, names.begin(), lower_case);
  return parse_names("--algorithm", names);
}

// Only Ridge's own providers are tuned. The peers that have variants always time them.
std::vector<std::string> ChoiceOptions::offered_algorithms(const Provider& provider) const {
  std::vector<std::string> names = provider.algorithms;
  if (offers_tuning_ && provider.list_variants && !names.empty()) names.emplace_back(kTunedAlgorithm);
  return names;
}

bool ChoiceOptions::offers(const Provider& provider, const std::string& algorithm) const {
  return std::ranges::count(offered_algorithms(provider), algorithm) > 0;
}

void ChoiceOptions::check_algorithm(const std::string& name, const std::vector<const Provider*>& chosen) const {
  const auto accepts = [&](const Provider* one) { return !one->available() || offers(*one, name); };
  if (std::ranges::any_of(chosen, accepts)) return;
  std::vector<std::string> known;
  for (const Provider& provider : providers()) {
    if (offers(provider, name)) fail("--algorithm: '{}' belongs to {}, which was not chosen", name, provider.name);
    std::ranges::copy(offered_algorithms(provider), std::back_inserter(known));
  }
  if (name == kTunedAlgorithm) fail("--algorithm: '{}' is for ridge-kernels; 'ridge tune' tunes a network", name);
  if (known.empty()) fail("--algorithm: no provider in this build of Ridge offers a choice");
  fail_unknown("algorithm", name, known);
}

void ChoiceOptions::check(const std::vector<const Provider*>& chosen) const {
  for (const std::string& name : algorithms()) check_algorithm(name, chosen);
  for (const Provider* provider : chosen) {
    if (device_.empty() || !provider->has_device()) continue;
    try {
      choose_device(provider->list_devices(most_device_threads_), device_);
    } catch (const Unsupported&) {
      // Having no device is not bad input. The rows give the reason.
    }
  }
}

void ChoiceOptions::check(const std::vector<const Engine*>& chosen) const {
  std::vector<const Provider*> own;
  for (const Engine* engine : chosen) {
    if (is_provider(*engine)) own.push_back(engine->provider);
  }
  if (own.empty() && names_algorithm() && std::ranges::any_of(chosen, &Engine::uses_tuning_records)) {
    fail("--algorithm: auto chooses its own");
  }
  for (const std::string& name : algorithms()) check_algorithm(name, own);
  check_device(chosen, {.device = device_, .most_device_threads = most_device_threads_});
  if (std::ranges::any_of(chosen, &Engine::uses_tuning_records)) {
    check_records();
  } else if (!records_.empty()) {
    fail("--records: only {} follow them, and none of those was chosen", tunable_engines_text());
  }
}

void ChoiceOptions::check_records() const {
  const Path path = records_path(records_);
  if (!records_.empty() && !std::filesystem::exists(path)) fail("cannot read '{}': there is no such file", records_);
  static std::set<Path> checked;
  if (!checked.insert(path).second) return;
  std::set<std::string> others;
  for (const auto& entry : read_records(path)) others.insert(entry.first.machine);
  others.erase(machine_name(nullptr));
  // Listing devices starts their drivers, so it waits until some record may be from a device.
  for (const Engine& engine : engines()) {
    if (others.empty() || !engine.uses_tuning_records || !engine.provider->has_device()) continue;
    try {
      for (const DeviceInfo& device : engine.provider->list_devices(most_device_threads_))
        others.erase(machine_name(&device));
    } catch (const Unsupported&) {
      // Without devices, no record is from one of them.
    }
  }
  for (const std::string& other : others) {
    note(fmt::format("{}: the records of another machine are ignored: {}", path.string(), other));
  }
}

std::vector<Choices> ChoiceOptions::expand(const Provider& provider) const {
  const Choices usual =
      provider.has_device()
          ? Choices{.device = device_, .program_cache = program_cache_, .most_device_threads = most_device_threads_}
          : Choices();
  std::vector<Choices> all;
  for (const std::string& name : algorithms()) {
    if (offers(provider, name)) all.emplace_back(usual).algorithm = name;
  }
  return all.empty() ? std::vector{usual} : all;
}

std::vector<Choices> ChoiceOptions::expand(const Engine& engine) const {
  if (engine.framework != nullptr) return {{.device = device_for(*engine.framework, device_)}};
  std::vector<Choices> all = is_provider(engine) ? expand(*engine.provider) : std::vector{Choices()};
  if (engine.uses_tuning_records && all[0].algorithm.empty()) all[0].records = records_path(records_);
  return all;
}

std::string name_segments(const Choices& choices) {
  const std::string device = safe_name(std::string(trim(choices.device)));
  return (choices.algorithm.empty() ? "" : "/algorithm:" + choices.algorithm) +
         (device.empty() ? "" : "/device:" + device);
}

}  // namespace ridge
