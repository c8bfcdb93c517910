#include "kernels/providers/opencl/variant.h"

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace ridge::opencl {
namespace {

Index power_of_two_within(Index value, Index least, Index most) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp(value, least, most))));
}

}  // namespace

KernelVariant::KernelVariant(const DeviceInfo& device, const std::string& choice)
    : gpu(!device.is_cpu()),
      most_items(kLargestGroup),
      register_width(power_of_two_within(device.vector_lanes, 4, 16)) {
  for (const std::string_view part : split(choice, '/')) {
    if (part == kCpuVariant || part == kGpuVariant) {
      gpu = part == kGpuVariant;
    } else if (const std::optional<Index> items = parse_number<Index>(part)) {
      most_items = std::clamp(*items, Index{1}, kLargestGroup);
    } else if (std::ranges::count(kAlgorithms, part) > 0) {
      algorithm = part;
    } else {
      tiling += (tiling.empty() ? "" : "/") + std::string(part);
    }
  }
  most_items = power_of_two_within(device.max_group_items, 1, gpu ? most_items : 1);
}

Index KernelVariant::width_within(Index count) const {
  Index width = stream_width();
  while (width > count) width /= 4;
  return width;
}

Index KernelVariant::group() const { return std::min(most_items, Index{64}); }

Index choose_team(const DeviceInfo& device, Index count, Index length, Range sizes) {
  constexpr Index kBusyItems = 2048;  // on each compute unit
  const Index wanted = std::clamp(device.compute_units * kBusyItems / count, sizes.begin, sizes.end);
  return power_of_two_within(wanted, 1, length);
}

}  // namespace ridge::opencl
