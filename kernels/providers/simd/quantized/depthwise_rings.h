#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// Depthwise convolution of int8, two vectors of channels at a time. Each input line is staged once into a ring, as
// words that hold a pixel beside those that follow it in the window, so that one product takes several taps.
namespace ridge::simd {

inline constexpr int kRingPixels = 4;  // those summed at once

struct RingGeometry {
  // `may_use_quads` is whether the CPU and the weights allow them.
  RingGeometry(const Window& given, const ImageShape& input, const ImageShape& output, bool may_use_quads);

  Window window;
  ImageShape in;
  ImageShape out;
  bool quads;       // a word is four bytes, and not two int16
  Index word_taps;  // so 4 or 2
  // At a stride of 1, a quad serves two outputs side by side. The second has its weights one tap further on.
  Index phases;
  Index line_words;   // across the window
  Index spacing;      // of the staged pixels in the input
  Index line_pixels;  // staged ones
};

struct RingPass {
  const RingGeometry& form;
  const std::int8_t* image;
  Index pixel_stride;
  const std::int8_t* padding;  // a pixel of zeros
  Range lines;                 // of the output
  std::span<const Panel> panels;
  const std::int32_t* weights;  // [panel, line, word, phase, two vectors]
  Outputs outputs;              // from the image's first pixel
  std::int32_t* ring;
};

void convolve_rings(const RingPass& pass);

}  // namespace ridge::simd
