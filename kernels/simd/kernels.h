#pragma once

#include "kernels/kernel.h"

// One way in for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::simd {

KernelPtr prepare_direct(const Request& request);  // Conv and Gemm
KernelPtr prepare_depthwise(const Conv& conv, const Request& request);

KernelPtr prepare(const Pool& pool, const Request& request);
KernelPtr prepare(const Activation& activation, const Request& request);
KernelPtr prepare(const Binary& binary, const Request& request);
KernelPtr prepare(const Lrn& lrn, const Request& request);
KernelPtr prepare(const Softmax& softmax, const Request& request);
KernelPtr prepare(const Resize& resize, const Request& request);
KernelPtr prepare(const Shuffle& shuffle, const Request& request);
KernelPtr prepare(const Concat& concat, const Request& request);
KernelPtr prepare(const Slice& slice, const Request& request);
KernelPtr prepare(const Pad& pad, const Request& request);
KernelPtr prepare(const Transpose& transpose, const Request& request);
KernelPtr prepare(const Convert& change, const Request& request);

// Traits for a kernel that honours pixel strides, in `layout`.
inline KernelTraits strided_traits(std::string algorithm, const Problem& problem,
                                   Layout layout = Layout::channels_last) {
  KernelTraits traits = uniform_traits(std::move(algorithm), problem, layout);
  traits.strided = true;
  return traits;
}

// For a kernel that works in either layout: planar if every input already is, else channels-last.
inline Layout convenient_layout(const Request& request) {
  const bool planar = std::ranges::count(request.arriving, Layout::planar) == std::ssize(request.arriving);
  return planar ? Layout::planar : Layout::channels_last;
}

}  // namespace ridge::simd
