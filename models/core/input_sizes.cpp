#include "models/core/input_sizes.h"

#include <algorithm>

#include "support/error.h"

namespace ridge {

Shape InputResolver::resolve(const std::string& name, Shape declared, bool channels_last) {
  Shape given;
  if (sizes_.named.contains(name)) {
    given = sizes_.named.at(name);
  } else if (unnamed_taken_ < sizes_.in_order.size()) {
    given = sizes_.in_order[unnamed_taken_++];
  }
  if (!given.empty()) {
    if (given.size() + 1 == declared.size()) given.insert(given.begin(), 1);
    return given;
  }
  if (declared.size() >= 2) declared[0] = sizes_.batch;
  if (declared.size() == 4) {
    const auto height = declared.begin() + (channels_last ? 1 : 2);
    Index& channels = declared[channels_last ? 3 : 1];
    const bool open = height[0] == 0 || height[1] == 0;
    const auto& image = !sizes_.image && open ? sizes_.image_if_open : sizes_.image;
    if (image) std::ranges::copy(*image, height);
    if (channels == 0) channels = 3;
  }
  if (std::ranges::count(declared, 0) > 0)
    fail("the file gives no size for input '{}'; set one with --shape=HxW", name);
  return declared;
}

}  // namespace ridge
