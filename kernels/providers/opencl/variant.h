#pragma once

#include <string>

#include "kernels/runtime/device.h"

namespace ridge::opencl {

inline constexpr const char* kCpuForm = "cpu_form";
inline constexpr const char* kGpuForm = "gpu_form";
inline constexpr Index kLargestGroup = 256;

// How work is cut up for a kind of device. Either form runs on any.
struct Form {
  // The form that `algorithm` names, or else the one for the device's type. "gpu_form/64" limits the work-group.
  explicit Form(const DeviceInfo& device, const std::string& algorithm = "");

  std::string name() const { return gpu ? kGpuForm : kCpuForm; }
  // The work-group of a kernel whose items do not depend on its size.
  Index group() const;
  // The vector of a kernel that streams through memory. A CPU's is a cache line.
  Index stream_width() const { return gpu ? 4 : 16; }
  // The same for one that loads only whole vectors from runs of `count` floats.
  Index width_within(Index count) const;

  bool gpu;
  Index most_items;      // in a work-group; a power of two
  Index register_width;  // the floats of a CPU's vector register
};

}  // namespace ridge::opencl
