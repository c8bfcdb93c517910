#pragma once

#include <string>

#include "kernels/runtime/device.h"

namespace ridge::opencl {

inline constexpr const char* kCpuVariant = "cpu_form";
inline constexpr const char* kGpuVariant = "gpu_form";
inline constexpr Index kLargestGroup = 256;

// How kernels divide their work: the CPU variant has work-groups of one item with a long task, and the GPU variant has
// large work-groups of short tasks. Either runs on any device.
struct KernelVariant {
  // The variant that `algorithm` names, or else the one for the device's type. "gpu_form/64" limits the work-group.
  explicit KernelVariant(const DeviceInfo& device, const std::string& algorithm = "");

  std::string name() const { return gpu ? kGpuVariant : kCpuVariant; }
  // The work-group size for a kernel that works with any.
  Index group() const;
  // The vector width, in floats, for a kernel that streams through memory. On a CPU that is a cache line.
  Index stream_width() const { return gpu ? 4 : 16; }
  // The same, but no more than `count`, for a kernel that loads only whole vectors from runs of `count` floats.
  Index width_within(Index count) const;

  bool gpu;
  Index most_items;      // in a work-group; a power of two
  Index register_width;  // the floats of a CPU's vector register
};

}  // namespace ridge::opencl
