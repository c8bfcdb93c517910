#pragma once

#include <array>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// How an image is brought to the size of a network's input, and how its pixels of 0 to 255 become that input's values:
// (pixel - mean) * scale.
struct ImageRecipe {
  enum Fit {
    stretch,
    crop,       // keeps its proportions, and takes the centre
    letterbox,  // keeps its proportions and all of it, in the centre of a border
  };

  bool bgr = false;
  std::vector<float> mean = {0};  // one value, or one for each channel in the input's own order
  std::vector<float> scale = {1};
  Fit fit = stretch;
  Index shorter_side = 0;  // to which it is resized before a crop; 0 for the least size that covers the input
  float border = 114;      // the level of a letterbox's pixels
  bool antialias = false;  // whether shrinking averages all the pixels, as in Pillow, or the nearest four, as in OpenCV

  bool changes_values() const { return bgr || mean != std::vector<float>{0} || scale != std::vector<float>{1}; }
  bool operator==(const ImageRecipe&) const = default;
};

// The height and width of a PNG, JPEG, BMP, GIF or PNM file. These throw InputError with the cause.
std::array<Index, 2> image_size(const Path& path);

// Pixels as an input's values, by the recipe's order of channels, mean and scale. Without four axes it has one channel.
Tensor normalised(const Tensor& pixels, const ImageRecipe& recipe, bool channels_last);

// The image resized bilinearly for `shape`, which is [batch, 1 or 3 channels, height, width], or has its channels
// last. Every item is the same image.
Tensor read_image(const Path& path, const Shape& shape, const ImageRecipe& recipe, bool channels_last = false);

}  // namespace ridge
