#include "kernels/types/layout.h"

#include <array>

namespace ridge {

std::string_view layout_name(Layout layout) {
  constexpr std::array kNames = {"planar", "channels_last", "blocked8", "blocked16"};
  return kNames.at(static_cast<int>(layout));
}

Index channel_block(Layout layout) {
  if (layout == Layout::blocked8) return 8;
  return layout == Layout::blocked16 ? 16 : 1;
}

Index stored_elements(const Shape& shape, Layout layout) {
  if (layout == Layout::channels_first) return element_count(shape);
  const ImageShape image(shape);
  return image.pixels() * round_up(image.channels, channel_block(layout));
}

bool same_order(const Shape& shape, Layout first, Layout second) {
  if (first == second) return true;
  const ImageShape image(shape);
  const bool unpadded = image.channels % channel_block(first) == 0 && image.channels % channel_block(second) == 0;
  return unpadded && (image.channels == 1 || image.height * image.width == 1);
}

Shape layout_strides(const Shape& shape, Layout layout, Index pixel_stride) {
  if (layout == Layout::channels_first) return dense_strides(shape);
  const ImageShape image(shape);
  return {image.height * image.width * pixel_stride, 1, image.width * pixel_stride, pixel_stride};
}

}  // namespace ridge
