#pragma once

#include <array>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// How pixels of 0 to 255 become a network's input: (pixel - mean) * scale.
struct ImageRecipe {
  bool bgr = false;
  std::vector<float> mean = {0};  // one value, or one for each channel in the input's own order
  std::vector<float> scale = {1};
};

// The height and width of a PNG, JPEG, BMP, GIF or PNM file. These throw InputError with the cause.
std::array<Index, 2> image_size(const Path& path);

// The image stretched bilinearly to `shape`, which is [batch, 1 or 3 channels, height, width], or has its channels
// last. Every item is the same image.
Tensor read_image(const Path& path, const Shape& shape, const ImageRecipe& recipe, bool channels_last = false);

}  // namespace ridge
