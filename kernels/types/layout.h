#pragma once

#include <string_view>

#include "support/numeric/tensor.h"

namespace ridge {

// How a tensor lies in memory. Shapes are always given channels-first. Any other layout is for images, of rank 4.
enum class Layout {
  channels_first,  // row-major: NCHW
  channels_last,   // NHWC
  blocked8,        // channels in zero-padded blocks: NCHW8c
  blocked16,
};

std::string_view layout_name(Layout layout);

// The shape of a batch of images, by name.
struct ImageShape {
  explicit ImageShape(const Shape& shape) : batch(shape[0]), channels(shape[1]), height(shape[2]), width(shape[3]) {}

  Index pixels() const { return batch * height * width; }

  Index batch;
  Index channels;
  Index height;
  Index width;
};

// How many channels are stored side by side in a blocked layout; 1 for any other.
Index channel_block(Layout layout);

// The size in memory, with the padding of the last block.
Index stored_elements(const Shape& shape, Layout layout);

// Whether two layouts put every element of this shape in the same place, as with images of one pixel.
bool same_order(const Shape& shape, Layout first, Layout second);

// The stride of each axis, for `channels_first` and `channels_last`. See Buffer for `pixel_stride`.
Shape layout_strides(const Shape& shape, Layout layout, Index pixel_stride);

}  // namespace ridge
