#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/opencl/program_cache.h"

// What a kernel queues, for a compiler to write down. Nothing here needs OpenCL.
namespace ridge::opencl {

struct Launched {
  // A buffer, or else a value.
  struct Argument {
    const DeviceMemory* memory = nullptr;
    std::vector<std::int32_t> words;
  };

  ProgramKey key;
  Index group;
  std::array<std::size_t, 2> items;
  std::vector<Argument> arguments;
  std::function<std::string()> binary;
  std::function<std::string()> source;
};

// The launches that running a bound kernel would queue, also through kernels that it wraps.
std::vector<Launched> record_launches(Kernel& kernel);

// While this thread records, where launches go instead of the queue. Otherwise null.
std::vector<Launched>* recorded_launches();

}  // namespace ridge::opencl
