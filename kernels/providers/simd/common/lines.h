#pragma once

#include "kernels/core/line_kernel.h"

namespace ridge::simd {

// The distance between neighbours along one axis of a tensor with no gaps, channels-first or channels-last.
inline Index dense_stride(const Shape& shape, Layout layout, Index axis) {
  return layout_strides(shape, layout, layout == Layout::channels_last ? shape[1] : 0)[axis];
}

// The input image that an output line comes from, for a kernel that reads no ring.
inline const float* source_image(const ImagePair& images, Index line) {
  return images.input.line(images.image_start(line));
}

// A kernel that calls body(images, buffers, lines) on ranges of output lines, on all threads. Given `as_link`, it can
// be a link of a chain, and so the body must take rings.
template <class Body>
KernelPtr make_line_kernel(KernelTraits traits, const Request& request, std::optional<LineKernel::LineTraits> as_link,
                           Body body) {
  struct BodyKernel : LineKernel {
    BodyKernel(KernelTraits&& given, const Request& request, std::optional<LineKernel::LineTraits> as_link, Body work)
        : problem(request.problem), threads(request.threads), body(std::move(work)) {
      traits_ = std::move(given);
      line_traits_ = as_link;
    }
    void run() override {
      const ImagePair images(problem, binding_);
      const Index line_cost = (element_count(problem.inputs[0]) + element_count(problem.output)) / images.lines();
      threads.for_ranges(images.lines(), line_cost, [&](Range lines) { body(images, binding_, lines); });
    }
    void run_lines(const ImagePair& images, Range lines, std::byte* /*scratch*/) const override {
      body(images, binding_, lines);
    }

    Problem problem;
    const Threads& threads;
    Body body;
  };
  return std::make_unique<BodyKernel>(std::move(traits), request, as_link, std::move(body));
}

}  // namespace ridge::simd
