#include "kernels/providers/opencl/devices.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge::opencl {
namespace {

// Kernels index floats with 32-bit integers, which must not overflow when a loop steps past the end.
constexpr Index kMostBufferBytes = Index{4} << 30;

// PoCL would start a thread for each CPU of the machine, whatever this process may use. It reads this variable once.
class PoclThreadLimit {
 public:
  explicit PoclThreadLimit(Index most) : ours_(std::getenv(kVariable) == nullptr) {
    const Index cpus = std::ssize(machine().cpus);
    const Index threads = most > 0 ? std::min(most, cpus) : cpus;
    if (ours_) setenv(kVariable, std::to_string(threads).c_str(), 1);
  }
  ~PoclThreadLimit() {
    if (ours_) unsetenv(kVariable);  // a worker has other CPUs
  }

 private:
  static constexpr const char* kVariable = "POCL_MAX_PTHREAD_COUNT";
  bool ours_;
};

struct Found {
  std::vector<cl::Platform> platforms;
  std::vector<cl::Device> devices;
};

// A driver that fails to answer has no devices, and does not hide those of the others.
Found find_devices(Index most_threads) {
  const PoclThreadLimit limit(most_threads);
  Found found;
  if (cl::Platform::get(&found.platforms) != CL_SUCCESS) return {};
  for (const cl::Platform& platform : found.platforms) {
    std::vector<cl::Device> devices;
    if (platform.getDevices(CL_DEVICE_TYPE_ALL, &devices) != CL_SUCCESS) continue;
    found.devices.insert(found.devices.end(), devices.begin(), devices.end());
  }
  return found;
}

const std::vector<cl::Device>& all_devices(Index most_threads = 0) {
  // Never destroyed: at exit, a driver may be gone before its devices would be released.
  static const Found& found = *new Found(find_devices(most_threads));
  if (found.platforms.empty()) fail<Unsupported>("no OpenCL platform is installed");
  if (found.devices.empty()) fail<Unsupported>("no OpenCL device was found on any platform");
  return found.devices;
}

std::string device_type_name(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
}

// Ridge's work-groups lie along the first dimension.
Index max_group_items(const cl::Device& device) {
  const std::vector<std::size_t> sides = checked_info<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device);
  return std::min(sides.at(0), checked_info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device));
}

// A driver may pad its text with spaces or with null characters.
std::string tidied(std::string_view text) { return printable(trim(text.substr(0, text.find('\0')))); }

DeviceInfo describe(const cl::Device& device, Index index) {
  const auto bytes = [](cl_ulong count) { return static_cast<Index>(count); };
  const cl::Platform platform(checked_info<CL_DEVICE_PLATFORM>(device));
  return {.index = index,
          .name = tidied(checked_info<CL_DEVICE_NAME>(device)),
          .type = device_type_name(checked_info<CL_DEVICE_TYPE>(device)),
          .platform = tidied(checked_info<CL_PLATFORM_NAME>(platform)),
          .platform_version = tidied(checked_info<CL_PLATFORM_VERSION>(platform)),
          .driver = tidied(checked_info<CL_DRIVER_VERSION>(device)),
          .compute_units = checked_info<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
          .vector_lanes = checked_info<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device),
          .max_group_items = max_group_items(device),
          .local_bytes = bytes(checked_info<CL_DEVICE_LOCAL_MEM_SIZE>(device)),
          .max_buffer_bytes = std::min(bytes(checked_info<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device)), kMostBufferBytes),
          .cache_bytes = bytes(checked_info<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>(device)),
          .api = "opencl",
          .api_name = "OpenCL"};
}

}  // namespace

std::vector<DeviceInfo> list_devices(Index most_threads) {
  std::vector<DeviceInfo> devices;
  for (const cl::Device& device : all_devices(most_threads)) devices.push_back(describe(device, std::ssize(devices)));
  return devices;
}

cl::Device device_at(Index index) { return all_devices().at(index); }

cl::Device limit_device(const DeviceInfo& whole, Index compute_units) {
  const std::array<cl_device_partition_property, 4> counts = {CL_DEVICE_PARTITION_BY_COUNTS, compute_units,
                                                              CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  std::vector<cl::Device> parts;
  if (device_at(whole.index).createSubDevices(counts.data(), &parts) != CL_SUCCESS || parts.empty()) {
    fail<Unsupported>("the driver of {} cannot limit it to {} of its {} compute units", whole.name, compute_units,
                      whole.compute_units);
  }
  return std::move(parts[0]);
}

}  // namespace ridge::opencl
