#pragma once

#include "kernels/core/kernel.h"

// The direct convolutions that run on gemm/dense.h. Both kinds can be links of a chain.
namespace ridge::simd {

// A 1x1 convolution at stride 1, or a GEMM, with many rows for each thread, and with weights that take a small part of
// L2.
bool suits_pointwise(const Problem& problem, Index threads);
KernelPtr prepare_pointwise(const Request& request);

// A window over a few channels, as in a network's first layer. It reads its input in either layout.
bool suits_stem(const Problem& problem);
KernelPtr prepare_stem(const Request& request);

}  // namespace ridge::simd
