#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/numeric/tensor.h"

// A processor with memory and a queue of its own. Plans and benchmarks know it only through this header.
namespace ridge {

struct DeviceInfo {
  Index index = 0;  // among all the devices of all platforms
  std::string name;
  std::string type;  // "gpu", "cpu" or "accelerator"
  std::string platform;
  std::string platform_version;
  std::string driver;
  Index compute_units = 1;  // those in use
  Index vector_lanes = 1;   // the floats of its native vector
  Index max_group_items = 1;
  Index local_bytes = 0;
  Index max_buffer_bytes = 0;
  Index cache_bytes = 0;
  std::string api;       // through which it is reached, in lower case. It starts the device's keys in reports
  std::string api_name;  // the same, as its makers write it

  bool is_cpu() const { return type == "cpu"; }
};

// The device that `choice` names: by its index, its type, or part of its own or its platform's name, in any letter
// case. Without a choice it is the first GPU, or else the first device. Throws InputError unless just one matches.
DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, std::string_view choice);

// Copies are asynchronous, so the host's bytes must stay valid and unchanged until the device has finished.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  virtual Index bytes() const = 0;
  virtual void upload(Index offset, std::span<const std::byte> bytes) = 0;
  virtual void download(Index offset, std::span<std::byte> bytes) const = 0;
};

struct ProgramCounts {
  Index built = 0;   // from source
  Index cached = 0;  // from a stored binary
  Index stored = 0;  // of those built, the ones that are now in the cache
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  // Throws Unsupported past the device's limit on a buffer.
  virtual std::unique_ptr<DeviceMemory> allocate(Index bytes) = 0;
  // Waits for all that has been queued. Running a kernel only queues it, so an InputError of its own, as for an
  // index that is out of range, is thrown here.
  virtual void finish() = 0;

  // Between these two the device times each kernel by its own clock. The second returns the sum, in seconds.
  virtual void start_profile() = 0;
  virtual double end_profile() = 0;

  virtual ProgramCounts program_counts() const = 0;

  // Each is the best of many short tries.
  virtual double measure_peak_gflops() = 0;
  virtual double measure_read_gbps() = 0;
  // Pushes everything out of the device's caches, and waits for that.
  virtual void flush_caches() = 0;
};

}  // namespace ridge
