#include "kernels/providers/opencl/devices.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge::opencl {
namespace {

// Kernels count floats in 32 bits, and must have room to step past the end.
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
  cl_uint platforms = 0;
  std::vector<cl_device_id> devices;
};

// A driver that fails to answer has no devices, and does not hide those of the others.
Found find_devices(Index most_threads) {
  const PoclThreadLimit limit(most_threads);
  Found found;
  if (clGetPlatformIDs(0, nullptr, &found.platforms) != CL_SUCCESS || found.platforms == 0) return {};
  std::vector<cl_platform_id> platforms(found.platforms);
  check(clGetPlatformIDs(found.platforms, platforms.data(), nullptr), "listing the platforms");
  for (cl_platform_id platform : platforms) {
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0) continue;
    std::vector<cl_device_id> devices(count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr), "listing the devices");
    found.devices.insert(found.devices.end(), devices.begin(), devices.end());
  }
  return found;
}

const std::vector<cl_device_id>& all_devices(Index most_threads = 0) {
  static const Found found = find_devices(most_threads);
  if (found.platforms == 0) fail<Unsupported>("no OpenCL platform is installed");
  if (found.devices.empty()) fail<Unsupported>("no OpenCL device was found on any platform");
  return found.devices;
}

std::string type_name(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
}

// Ridge's work-groups lie along the first dimension.
Index max_group_items(cl_device_id device) {
  const auto sides = query<std::array<std::size_t, 16>>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  return std::min(sides[0], query<std::size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

DeviceInfo describe(cl_device_id device, Index index) {
  const auto text = [](auto get, auto* object, cl_uint name) {
    return printable(trim(query<std::string>(get, object, name)));
  };
  const auto bytes = [&](cl_device_info name) -> Index { return query<cl_ulong>(clGetDeviceInfo, device, name); };
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  return {.index = index,
          .name = text(clGetDeviceInfo, device, CL_DEVICE_NAME),
          .type = type_name(query<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE)),
          .platform = text(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          .platform_version = text(clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
          .driver = text(clGetDeviceInfo, device, CL_DRIVER_VERSION),
          .compute_units = query<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
          .vector_lanes = query<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
          .max_group_items = max_group_items(device),
          .local_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE),
          .max_buffer_bytes = std::min(bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE), kMostBufferBytes),
          .cache_bytes = bytes(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)};
}

}  // namespace

std::vector<DeviceInfo> list_devices(Index most_threads) {
  std::vector<DeviceInfo> devices;
  for (cl_device_id device : all_devices(most_threads)) devices.push_back(describe(device, std::ssize(devices)));
  return devices;
}

cl_device_id device_at(Index index) { return all_devices().at(index); }

DeviceHandle limit_device(const DeviceInfo& whole, Index compute_units) {
  const std::array<cl_device_partition_property, 4> counts = {CL_DEVICE_PARTITION_BY_COUNTS, compute_units,
                                                              CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  cl_device_id part = nullptr;
  if (clCreateSubDevices(device_at(whole.index), counts.data(), 1, &part, nullptr) != CL_SUCCESS) {
    fail<Unsupported>("the driver of {} cannot limit it to {} of its {} compute units", whole.name, compute_units,
                      whole.compute_units);
  }
  return DeviceHandle(part);
}

}  // namespace ridge::opencl
