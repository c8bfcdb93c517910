#include "kernels/providers/simd/winograd/geometry.h"

namespace ridge::simd {
namespace {

// `slide` has a stride of 1. With dilation, every phase of it is an image of its own.
WinogradAxis cut_axis(const Slide& slide, Index input, int points) {
  WinogradAxis axis{points, static_cast<int>(slide.kernel), slide.dilation};
  const Slide patch{points, 1, slide.dilation, slide.pad_before};
  const Index output = slide.output_size(input);
  for (Index start = 0; start < output; start += axis.outputs() * slide.dilation) {
    for (Index first = start; first < std::min(start + slide.dilation, output); ++first) {
      axis.spans.push_back({patch.source(first), patch.taps_within(first, {0, input}), first,
                            std::min<Index>(axis.outputs(), divide_up(output - first, slide.dilation))});
    }
  }
  return axis;
}

}  // namespace

std::optional<WinogradGeometry> WinogradGeometry::of(const Conv& conv, const ImageShape& image,
                                                     std::array<int, 2> points) {
  Window window = conv.window;
  const auto& [down, across] = conv.window;
  const Shape output = {image.batch, conv.channels, down.output_size(image.height), across.output_size(image.width)};
  Shape input = {image.batch, image.channels, image.height, image.width};
  const bool strided = down.stride > 1 || across.stride > 1;
  if (strided && (conv.groups > 1 || down.dilation > 1 || across.dilation > 1)) return std::nullopt;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    Slide& slide = window[axis];
    if (slide.kernel < slide.stride) return std::nullopt;
    if (strided) {
      input[1] *= slide.stride;
      slide = {divide_up(slide.kernel, slide.stride)};
      input[2 + axis] = output[2 + axis] + slide.kernel - 1;
    }
    if (slide.kernel >= points[axis]) return std::nullopt;
    if (slide.kernel == 1) points[axis] = 1;
  }
  if (points[0] * points[1] == 1) return std::nullopt;
  return WinogradGeometry{{cut_axis(window[0], input[2], points[0]), cut_axis(window[1], input[3], points[1])},
                          ImageShape(input),
                          ImageShape(output),
                          conv.groups,
                          strided};
}

}  // namespace ridge::simd
