#pragma once

#include <string>

#include <array>
#include "kernels/runtime/device.h"
#include "kernels/types/window.h"

namespace ridge::opencl {

inline constexpr const char* kCpuVariant = "cpu_form";
inline constexpr const char* kGpuVariant = "gpu_form";
inline constexpr Index kLargestGroup = 256;
// Of convolution, with the tiles that they have in simd.
inline constexpr std::array kAlgorithms = {"direct", "winograd2", "winograd2x4", "winograd4"};

// How kernels divide their work: the CPU variant has work-groups of one item with a long task, and the GPU variant has
// large work-groups of short tasks. Either runs on any device.
struct KernelVariant {
  // `choice` is any of these, joined by slashes: a variant, which is otherwise the one for the device's type; a limit
  // on the work-group; one of kAlgorithms; and the name of a GEMM's tiling. One is "gpu_form/direct/64x64x16/split4".
  explicit KernelVariant(const DeviceInfo& device, const std::string& choice = "");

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
  std::string algorithm;
  std::string tiling;
};

// How many work-items should share each of `count` reductions over `length` vectors: a power of two within `sizes`,
// whose end is included, and no more than `length`. Teams grow only while the device has room for more items.
Index choose_team(const DeviceInfo& device, Index count, Index length, Range sizes);

}  // namespace ridge::opencl
