#include "kernels/providers/simd/winograd/phases.h"

#include "kernels/providers/simd/elementwise/copy.h"

namespace ridge::simd {

void Phases::gather(const Buffer& source, Range lines, float* target) const {
  const auto& [down, across] = window;
  const bool channels_first = layout == Layout::channels_first;
  const Index pixel_step = channels_first ? 1 : source.pixel_stride;
  const Index item_step = image.height * image.width * (channels_first ? image.channels : pixel_step);
  const Loop channels{image.channels, 1, channels_first ? image.height * image.width : 1};
  // Its taps are the pixels of one phase along a row.
  const Slide comb{gathered.width, 1, across.stride, across.pad_before};
  const Index line_size = gathered.width * gathered.channels;
  for (Index line = lines.begin; line < lines.end; ++line) {
    std::fill_n(target + line * line_size, line_size, 0.0F);
    for (Index phase = 0; phase < down.stride * across.stride; ++phase) {
      const Index y = down.source(line % gathered.height, phase / across.stride);
      const Range inside = comb.taps_within(phase % across.stride, {0, image.width});
      if (y < 0 || y >= image.height || inside.size() == 0) continue;
      const Index x = comb.source(phase % across.stride, inside.begin);
      const Loop pixels{inside.size(), gathered.channels, across.stride * pixel_step};
      copy_plane({channels_first ? channels : pixels, channels_first ? pixels : channels,
                  target + line * line_size + inside.begin * gathered.channels + phase * image.channels,
                  source.floats() + line / gathered.height * item_step + (y * image.width + x) * pixel_step});
    }
  }
}

}  // namespace ridge::simd
