#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// int8 depthwise convolution, two vectors of channels at a time.
//
// Each input row is first copied ("staged"), with its padding, into a ring: a circular buffer that holds just the rows
// under the window. The copy packs one channel's values at neighbouring taps into a 32-bit word, either two int16 (a
// pair) or four bytes (a quad), so that one multiply-add instruction covers several taps.
namespace ridge::simd {

inline constexpr int kRingPixels = 4;  // the output pixels that are accumulated at once

struct RingGeometry {
  // `may_use_quads` is whether the CPU has dot-product instructions and the weights are symmetric.
  RingGeometry(const Window& given, const ImageShape& input, const ImageShape& output, bool may_use_quads);

  Window window;
  ImageShape in;
  ImageShape out;
  bool quads;       // a word is four bytes, and not two int16
  Index word_taps;  // the taps in a word: 4 or 2
  // The neighbouring outputs that share a word: 2 for quads at a stride of 1, and otherwise 1. The second output has
  // its own copy of the weights, shifted by one tap.
  Index phases;
  Index line_words;   // the words that cover one row of the window
  Index spacing;      // the distance in the input from a staged pixel to the next
  Index line_pixels;  // the staged pixels in one row of the ring
};

struct RingPass {
  const RingGeometry& geometry;
  const std::int8_t* image;
  Index pixel_stride;
  const std::int8_t* padding;  // a pixel filled with the input's zero point
  Range lines;                 // of the output
  std::span<const Panel> panels;
  const std::int32_t* weights;  // [panel, line, word, phase, two vectors]
  Outputs outputs;              // from the image's first pixel
  std::int32_t* ring;
};

void convolve_rings(const RingPass& pass);

}  // namespace ridge::simd
