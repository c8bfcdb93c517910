#pragma once

#include "kernels/providers/onednn/primitive.h"

// Where an implementation in oneDNN gives wrong answers, overruns its buffers or crashes. Each fault is tied to the
// version that has it, so that avoiding it does not slow the other.
namespace ridge::onednn {

// A later implementation in oneDNN's list is sound.
bool is_risky_convolution(const Conv& conv, const Shape& input, const dnnl::primitive_desc_base& descriptor);
bool is_risky_matmul(const MatMul& matmul, const Problem& problem, const dnnl::primitive_desc_base& descriptor);

// The convolution is sound on channels-first tensors.
bool needs_channels_first(const Conv& conv, const Problem& problem, const dnnl::primitive_desc_base& descriptor);

// These have no sound alternative.
bool mishandles_zero_point(const Conv& conv, const Problem& problem, const dnnl::primitive_desc_base& descriptor);
bool is_risky_binary(Layout layout);

}  // namespace ridge::onednn
