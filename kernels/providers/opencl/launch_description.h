#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/opencl/program_cache.h"
#include "kernels/runtime/device.h"

// A description of the launches that a kernel queues, from which 'ridge compile' writes host code. Nothing here needs
// OpenCL's headers.
namespace ridge::opencl {

struct LaunchDescription {
  // A buffer, or else a value.
  struct Argument {
    const DeviceMemory* memory = nullptr;
    std::vector<std::int32_t> words;
  };

  ProgramKey key;
  Index group;
  std::array<std::size_t, 2> items;
  std::vector<Argument> arguments;
  bool checks_indices;  // whether the host must afterwards look for an index that was outside its axis
  std::function<std::string()> binary;
  std::function<std::string()> source;
};

// A kernel that does nothing but queue launches.
class LaunchingKernel : public Kernel {
 public:
  virtual std::vector<LaunchDescription> launches() const = 0;
};

// The launches that running a bound kernel would queue, also through kernels that it wraps.
inline std::vector<LaunchDescription> list_launches(const Kernel& kernel) {
  std::vector<LaunchDescription> launches;
  for (const Kernel* part : kernel.parts()) {
    std::ranges::move(dynamic_cast<const LaunchingKernel&>(*part).launches(), std::back_inserter(launches));
  }
  return launches;
}

}  // namespace ridge::opencl
