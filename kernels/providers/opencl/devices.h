#pragma once

#include <vector>

#include "kernels/providers/opencl/api.h"
#include "kernels/runtime/device.h"

namespace ridge::opencl {

// Every device that the ICD loader offers. These throw Unsupported, with the reason, if there is none.
std::vector<DeviceInfo> list_devices(Index most_threads = 0);  // see Choices::most_device_threads
cl::Device device_at(Index index);

// A sub-device of a CPU device, with this many compute units. Throws Unsupported if the driver cannot make one.
cl::Device limit_device(const DeviceInfo& whole, Index compute_units);

}  // namespace ridge::opencl
