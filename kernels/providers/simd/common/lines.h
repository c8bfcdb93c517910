#pragma once

#include "kernels/core/kernel.h"

namespace ridge::simd {

// The distance between neighbours along one axis of a tensor with no gaps, channels-first or channels-last.
inline Index dense_stride(const Shape& shape, Layout layout, Index axis) {
  return layout_strides(shape, layout, layout == Layout::channels_last ? shape[1] : 0)[axis];
}

// A kernel's channels-last input and output, addressed by line. A line is one row of pixels, and lines are numbered
// through all the images of the batch.
struct ImagePair {
  ImagePair(const Problem& problem, const Binding& buffers)
      : in(problem.inputs[0]), out(problem.output), input(buffers.inputs[0]), output(buffers.output) {}

  Index lines() const { return out.batch * out.height; }
  // The input image that an output line comes from.
  const float* image(Index line) const {
    return input.floats() + line / out.height * in.height * in.width * input.pixel_stride;
  }
  float* output_line(Index line) const { return output.floats() + line * out.width * output.pixel_stride; }

  ImageShape in;
  ImageShape out;
  Buffer input;
  Buffer output;
};

// A kernel that calls body(images, buffers, lines) on ranges of output lines, on all threads.
template <class Body>
KernelPtr make_line_kernel(KernelTraits traits, const Request& request, Body body) {
  return make_kernel(std::move(traits), [problem = request.problem, &threads = request.threads,
                                         body = std::move(body)](const Binding& buffers) {
    const ImagePair images(problem, buffers);
    const Index line_cost = (element_count(problem.inputs[0]) + element_count(problem.output)) / images.lines();
    threads.for_ranges(images.lines(), line_cost, [&](Range lines) { body(images, buffers, lines); });
  });
}

}  // namespace ridge::simd
