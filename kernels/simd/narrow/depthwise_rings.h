#pragma once

#include "kernels/simd/narrow/outputs.h"

// Depthwise convolution of int8, two vectors of channels at a time. Each input line is staged once into a ring, as
// words that hold a pixel beside the one a tap further on, so that one product takes two taps.
namespace ridge::simd {

inline constexpr int kRingPixels = 4;  // those summed at once

struct RingForm {
  RingForm(const Window& given, const ImageShape& input, const ImageShape& output);

  Window window;
  ImageShape in;
  ImageShape out;
  Index line_taps;    // pairs of taps across the window
  Index spacing;      // of the staged pixels in the input
  Index line_pixels;  // staged ones
};

struct RingPass {
  const RingForm& form;
  const std::int8_t* image;
  Index pixel_stride;
  const std::int8_t* padding;  // a pixel of zeros
  Range lines;                 // of the output
  std::span<const Panel> panels;
  const std::int32_t* weights;  // [panel, line, pair of taps, two vectors]
  Outputs outputs;              // from the image's first pixel
  std::int32_t* ring;
};

void convolve_rings(const RingPass& pass);

}  // namespace ridge::simd
