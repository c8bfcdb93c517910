#include "tools/survey/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"
#include "support/system/machine.h"
#include "tools/survey/kernel_tests.h"
#include "tools/survey/race.h"
#include "tools/survey/tuning.h"

namespace ridge::survey {
namespace {

constexpr const char* kTimeOfARow = "--benchmark_min_time=0.3";

// A step that is cut loses the last of these, so a device that is only the CPU again takes them in reverse.
Words raced_networks() { return {"resnet50", "mobilenet_v2", "resnet18", "shufflenet", "squeezenet"}; }

// Four kinds of layer in ResNet-50 follow the GEMMs.
Words raced_problems(const Shape& gemm_sizes) {
  Words problems;
  for (const Index size : gemm_sizes) problems.push_back(fmt::format("m{0}n{0}k{0}", size));
  problems.insert(problems.end(),
                  {"ic64ih56oc64kh3ph1", "ic256ih14oc256kh3ph1", "ic1024ih14oc256kh1", "ic3ih224oc64kh7sh2ph3"});
  return problems;
}

Words racing_providers(bool on_device) {
  Words names;
  for (const Provider& provider : providers()) {
    if (provider.available() && provider.races && provider.has_device() == on_device) names.push_back(provider.name);
  }
  return names;
}

std::string list_option(const char* name, const Words& values) {
  return fmt::format("{}={}", name, fmt::join(values, ","));
}

// A weight is about the seconds that a step should get on a machine with one GPU and a few frameworks.
class SurveyPlanner {
 public:
  SurveyPlanner(const Programs& programs, const Equipment& equipment, Path records)
      : programs_(programs), equipment_(equipment), records_(std::move(records)) {}

  Steps plan() && {
    add_tests();
    add_cpu();
    for (const DeviceInfo& device : equipment_.devices) add_device(device);
    add_devices_of_rivals();
    return std::move(steps_);
  }

 private:
  template <class Kind, class... Arguments>
  void add(Step::Settings settings, Arguments... arguments) {
    steps_.push_back(std::make_unique<Kind>(std::move(settings), std::move(arguments)...));
  }

  // A report's context describes one OpenCL device, so each further one has a report of its own.
  Step::Settings on(const DeviceInfo& device, const std::string& work, double weight) const {
    constexpr double kShareBesideAGpu = 0.25;
    const bool is_minor = device.is_cpu() && !std::ranges::all_of(equipment_.devices, &DeviceInfo::is_cpu);
    Step::Settings settings{fmt::format("{} on device {}", work, device.index),
                            is_minor ? kShareBesideAGpu * weight : weight, equipment_.opencl_environment};
    if (device.index != choose_device(equipment_.devices, "").index)
      settings.report = fmt::format("report-device{}.json", device.index);
    return settings;
  }

  Words networks_command(const Words& models, Words options) const {
    options.insert(options.begin(), {programs_.networks, kTimeOfARow});
    for (const std::string& model : models) options.push_back("--model=" + model);
    return options;
  }

  void add_tests() {
    const Words on_devices = racing_providers(true);
    add<KernelTestsStep>({"kernel tests on the CPU", 25}, programs_.kernel_tests, "-*opencl*:*clblast*");
    for (const DeviceInfo& device : equipment_.devices) {
      for (const std::string& provider : on_devices) {
        Step::Settings settings = on(device, "kernel tests of " + provider, provider == "opencl" ? 60 : 15);
        settings.environment["RIDGE_TEST_DEVICE"] = std::to_string(device.index);
        add<KernelTestsStep>(settings, programs_.kernel_tests, fmt::format("*/{}*", provider));
      }
    }
  }

  void add_cpu() {
    add<TuningStep>({"tuning on the CPU", 20}, Words{programs_.ridge, "tune", "--output", records_}, raced_networks());
    Words engines = racing_providers(false);
    add<RaceStep>({"GEMM and convolution on the CPU", 25},
                  Words{programs_.kernels, kTimeOfARow, list_option("--provider", engines),
                        fmt::format("--threads={}", machine().usable_cpus()),
                        list_option("--shapes", raced_problems({256, 1024, 2048}))});
    Step::Settings settings{"networks on the CPU", 30};
    engines.emplace_back("auto");
    for (const Rival& rival : equipment_.rivals) {
      engines.push_back(rival.name);
      settings.environment.insert(rival.environment.begin(), rival.environment.end());
      settings.weight += 15;
    }
    add<RaceStep>(settings,
                  networks_command(raced_networks(), {list_option("--engine", engines), "--records", records_}));
    add<RaceStep>({"simd over the cores", 15},
                  networks_command({"resnet50", "mobilenet_v2"},
                                   {"--engine=simd", fmt::format("--cores=1..{0}x2,{0}", machine().cpus.size())}));
  }

  void add_device(const DeviceInfo& device) {
    const std::string chosen = fmt::format("--device={}", device.index);
    Words models = raced_networks();
    if (device.is_cpu()) std::ranges::reverse(models);
    add<TuningStep>(on(device, "tuning", 70),
                    Words{programs_.ridge, "tune", "--engine=opencl", chosen, "--output", records_}, models);
    const Shape gemm_sizes = device.is_cpu() ? Shape{256, 1024} : Shape{1024, 2048, 4096};
    add<RaceStep>(on(device, "GEMM and convolution", 70),
                  Words{programs_.kernels, kTimeOfARow, list_option("--provider", racing_providers(true)), chosen,
                        "--algorithm=tuned", fmt::format("--threads={}", machine().usable_cpus()),
                        list_option("--shapes", raced_problems(gemm_sizes))});
    add<RaceStep>(on(device, "networks", 70), networks_command(models, {list_option("--engine", racing_providers(true)),
                                                                        chosen, "--records", records_}));
  }

  // A framework's worker finds out whether its device is here, and its rows say so if not.
  void add_devices_of_rivals() {
    for (const Rival& rival : equipment_.rivals) {
      for (const std::string& device : rival.devices) {
        add<RaceStep>({fmt::format("networks on {} with {}", rival.name, device), 25, rival.environment},
                      networks_command(raced_networks(), {"--engine=" + rival.name, "--device=" + device}));
      }
    }
  }

  const Programs& programs_;
  const Equipment& equipment_;
  Path records_;
  Steps steps_;
};

}  // namespace

Steps plan_survey(const Programs& programs, const Equipment& equipment, const Path& records) {
  return SurveyPlanner(programs, equipment, records).plan();
}

}  // namespace ridge::survey
