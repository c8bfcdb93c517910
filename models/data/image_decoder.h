#pragma once

#include <cstdint>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// An image as a viewer shows it: upright, and with samples of the same range whatever their depth in the file.
struct Pixels {
  Index height;
  Index width;
  std::vector<std::uint16_t> samples;  // row by row, each pixel's channels together

  // From 0 to 255.
  static float level(std::uint16_t sample) { return static_cast<float>(sample) / 257; }
};

// Decodes a PNG, JPEG, BMP, GIF or PNM file to grey (1 channel) or to red, green and blue (3). Throws InputError.
Pixels decode_image(const Path& path, Index channels);

}  // namespace ridge
