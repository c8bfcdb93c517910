#include "kernels/providers/opencl/variant.h"

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace ridge::opencl {
namespace {

Index power_of_two_within(Index value, Index least, Index most) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp(value, least, most))));
}

Index largest_group(std::string_view algorithm) {
  return parse_number<Index>(split(algorithm, '/').back()).value_or(kLargestGroup);
}

}  // namespace

KernelVariant::KernelVariant(const DeviceInfo& device, const std::string& algorithm)
    : gpu(algorithm.starts_with(kGpuVariant) || (algorithm != kCpuVariant && !device.is_cpu())),
      most_items(power_of_two_within(device.max_group_items, 1,
                                     gpu ? std::clamp(largest_group(algorithm), Index{1}, kLargestGroup) : 1)),
      register_width(power_of_two_within(device.vector_lanes, 4, 16)) {}

Index KernelVariant::width_within(Index count) const {
  Index width = stream_width();
  while (width > count) width /= 4;
  return width;
}

Index KernelVariant::group() const { return std::min(most_items, Index{64}); }

}  // namespace ridge::opencl
